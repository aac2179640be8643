"""Writes traces as doc/format.md describes them, so that a test can set every time and stack exactly."""

import os
import struct

import xxhash

CREATE, RETAIN, RELEASE, RESULT, MAP, UNMAP, FAILURE, THREAD_END, HEARTBEAT, MARK = range(1, 11)
RANGE_BEGIN, RANGE_END, STEP = 16, 17, 18
OUT_OF_MEMORY, VIEW, HOST, COMPLETE = 1, 4, 8, 16
OBJECT, ADDRESSED, STREAM, CONTEXT, RECLAIMS, MAPPING, REOPENS, TRUSTED = (1 << bit for bit in range(8))
EXITED, DIED = 1, 3
NATIVE, PYTHON_CODE, JAVA_CODE = 0, 1, 2
# These are format 1's numbers. A trace of format 2 describes the ones that it uses.
CUDA_MEMORY, CUDA_PHYSICAL, CUDA_MAPPING, CUDA_CONTEXT, CUDA_STREAM = 1, 7, 8, 9, 10
OPENCL_MEMORY, POOL_BLOCK = 12, 20
KINDS = {
    CUDA_MEMORY: ("CUDA_MEMORY", "CUDA", "block", "cuMemFree or cudaFree", 0, ADDRESSED | REOPENS),
    CUDA_PHYSICAL: ("CUDA_PHYSICAL", "CUDA", "block", "cuMemRelease", 0, REOPENS),
    CUDA_MAPPING: ("CUDA_MAPPING", "CUDA", "mapping", "cuMemUnmap", CUDA_PHYSICAL, ADDRESSED | MAPPING),
    CUDA_CONTEXT: ("CUDA_CONTEXT", "CUDA", "context", "cuCtxDestroy", 0, OBJECT | CONTEXT | RECLAIMS),
    CUDA_STREAM: ("CUDA_STREAM", "CUDA", "stream", "cuStreamDestroy or cudaStreamDestroy", 0,
                  OBJECT | STREAM),
    OPENCL_MEMORY: ("OPENCL_MEMORY", "OpenCL", "block", "clReleaseMemObject", 0, TRUSTED),
    POOL_BLOCK: ("POOL_BLOCK", "", "block", "the pool's own free function", 0, ADDRESSED),
}
CU_MEM_ALLOC, CU_MEM_FREE, POOL_ALLOC, POOL_FREE = 4, 7, 158, 159
CALLS = {CU_MEM_ALLOC: "cuMemAlloc", CU_MEM_FREE: "cuMemFree", POOL_ALLOC: "gputrace_pool_alloc",
         POOL_FREE: "gputrace_pool_free"}
WALL = 1_700_000_000 * 10**9


def number(value):
    out = bytearray()
    while value >= 0x80:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes(out + bytes([value]))


def fields(*values):
    encoded = [value.encode() if isinstance(value, str) else value for value in values]
    return b"".join(number(v) if isinstance(v, int) else number(len(v)) + v for v in encoded)


class Trace:
    """Each event comes `pace` nanoseconds after the last. A stack is "inner:line outer:line ..."."""

    def __init__(self, pid=100, host="node", capacity=8 << 30, pace=1000, uuids=(1, 2), argv=("app",),
                 version=2, start=1, language=NATIVE):
        self.version, self.language, self.texts, self.pools = version, language, {}, {}
        self.chunks, self.events = [], []
        self.threads, self.places, self.stacks = {}, {}, {}
        self.pid, self.pace, self.time, self.last_handle = pid, pace, start, 0
        self.record(1, pid, 0, start, 1, WALL, host, "/", "\0".join(argv))
        for ordinal, uuid in enumerate(uuids):
            self.record(3, ordinal + 1, "cuda", ordinal, capacity, "card", "", bytes([uuid]) * 16)
        if version != 1:
            for kind, description in KINDS.items():
                self.record(10, kind, *description)
            for call, name in CALLS.items():
                self.record(11, call, name, "")

    def record(self, kind, *values):
        self.chunks.append((1, fields(kind, fields(*values))))

    def define(self, table, key, kind, values):
        if key not in table:
            content = values()
            table[key] = len(table) + 1
            self.record(kind, table[key], *content)
        return table[key]

    def stack(self, text):
        def frames():
            listed = []
            for frame in text.split(" ") if isinstance(text, str) else text:
                name, line = frame.rsplit(":", 1)
                place = self.language, name, "src/app.py" if self.language == PYTHON_CODE else "src/app.c"
                listed += [self.define(self.places, name, 5, lambda: place), int(line)]
            return (0, len(listed) // 2, *listed)

        return self.define(self.stacks, text, 6, frames)

    def event(
        self,
        operation,
        handle=0,
        size=0,
        stack="main:1",
        thread="main",
        other=0,
        flags=0,
        device=0,
        kind=CUDA_MEMORY,
        call=0,
        result=0,
        duration=0,
        pool=None,
    ):
        self.time += self.pace
        thread_id = self.define(self.threads, thread, 2, lambda: (self.pid + len(self.threads), thread, 0))
        stack_id = self.stack(stack)
        if self.version == 1:
            other = other if pool is None else self.text(pool)
            rest = struct.pack("<Q2I2B2Hh", duration | flags << 48, stack_id, thread_id, operation, kind,
                               call, device, result)
        else:
            heap = device if pool is None else self.heap(pool, device)
            duration = duration if duration < 1 << 31 else duration // 10**6 | 1 << 31
            rest = struct.pack("<2IiI2B3H", stack_id, thread_id, result, duration, operation, kind, call,
                               heap, flags)
        self.events.append(struct.pack("<4Q", self.time, handle, size, other) + rest)

    def text(self, text):
        return self.define(self.texts, text, 7, lambda: (text,))

    def heap(self, pool, device):
        if (pool, device) not in self.pools:
            self.pools[pool, device] = 256 + len(self.pools)
            self.record(12, self.pools[pool, device], pool, device)
        return self.pools[pool, device]

    def mark(self, name, **options):
        self.event(MARK, other=self.text(name), kind=0, **options)

    def step(self, **options):
        self.event(STEP, kind=0, **options)

    def pool_allocate(self, pool, address, size, stack="take:1 main:3", **options):
        self.event(CREATE, address, size, stack, kind=POOL_BLOCK, call=POOL_ALLOC, pool=pool, **options)
        return address

    def pool_free(self, pool, address, stack="give:1 main:4", **options):
        self.event(RELEASE, address, 0, stack, flags=COMPLETE, kind=POOL_BLOCK, call=POOL_FREE, pool=pool,
                   **options)

    def allocate(self, size, stack="main:1", handle=None, device=0, **options):
        self.last_handle += 256
        self.event(
            CREATE, handle or self.last_handle, size, stack, device=device + 1, call=CU_MEM_ALLOC, **options
        )
        return handle or self.last_handle

    def free(self, handle, stack="main:2", **options):
        self.event(RELEASE, handle, stack=stack, flags=COMPLETE, call=CU_MEM_FREE, **options)

    def fail(self, size, stack="main:1", device=0, **options):
        self.event(FAILURE, 0, size, stack, device=device + 1, flags=OUT_OF_MEMORY, call=CU_MEM_ALLOC,
                   result=2, **options)

    def wait(self, events):
        self.time += events * self.pace

    def write(self, path, end=EXITED, status=0, lost=0):
        token = self.pid
        batches = [(3, b"".join(self.events[at : at + 8192])) for at in range(0, len(self.events), 8192)]
        parts, offset = [], 80
        for kind, payload in self.chunks + batches:
            covered = struct.pack("<HHII", kind, 0, len(payload), len(payload)) + payload
            parts.append(
                struct.pack("<I", xxhash.xxh3_64_intdigest(covered, token + offset) & 0xFFFFFFFF) + covered
            )
            offset += len(parts[-1])
        body = b"".join(parts)
        end_time = self.time + self.pace if end == EXITED else 0
        header = struct.pack(
            "<8sII6QiHH", b"GPUTRACE", self.version, 0, WALL, token, offset, end_time, WALL, lost, status,
            end, 0
        )
        path.write_bytes(header + struct.pack("<Q", xxhash.xxh3_64_intdigest(header)) + body)
        return path


def trace_of_script(path, source, ending="\n"):
    """Saves the source as older than any run, and returns a trace whose `main` lies in that file."""
    path.write_bytes(source.replace("\n", ending).encode())
    os.utime(path, (0, 0))
    trace = Trace(language=PYTHON_CODE)
    trace.define(trace.places, "main", 5, lambda: (PYTHON_CODE, "main", str(path)))
    return trace
