"""Writes traces from doc/format.md alone, so that a test can set every time and stack exactly."""

import struct

import xxhash

CREATE, RETAIN, RELEASE, RESULT, MAP, UNMAP, FAILURE, THREAD_END, HEARTBEAT, MARK = range(1, 11)
OUT_OF_MEMORY, VIEW, HOST, COMPLETE = 1, 4, 8, 16
CUDA_MEMORY, CUDA_STREAM, OPENCL_MEMORY = 1, 10, 12
EXITED, DIED = 1, 3
CU_MEM_ALLOC, CU_MEM_FREE = 4, 7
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

    def __init__(self, pid=100, host="node", capacity=8 << 30, pace=1000, uuids=(1, 2), argv=("app",)):
        self.chunks, self.events = [], []
        self.threads, self.places, self.stacks = {}, {}, {}
        self.pid, self.pace, self.time, self.last_handle = pid, pace, 1, 0
        self.record(1, pid, 0, 1, 1, WALL, host, "/", "\0".join(argv))
        for ordinal, uuid in enumerate(uuids):
            self.record(3, ordinal + 1, "cuda", ordinal, capacity, "card", "", bytes([uuid]) * 16)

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
                listed += [self.define(self.places, name, 5, lambda: (0, name, "src/app.c")), int(line)]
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
    ):
        self.time += self.pace
        thread_id = self.define(self.threads, thread, 2, lambda: (self.pid + len(self.threads), thread, 0))
        self.events.append(
            struct.pack(
                "<5Q2I2B2Hh",
                self.time,
                handle,
                size,
                other,
                duration | flags << 48,
                self.stack(stack),
                thread_id,
                operation,
                kind,
                call,
                device,
                result,
            )
        )

    def allocate(self, size, stack="main:1", handle=None, device=0, **options):
        self.last_handle += 256
        self.event(
            CREATE, handle or self.last_handle, size, stack, device=device + 1, call=CU_MEM_ALLOC, **options
        )
        return handle or self.last_handle

    def free(self, handle, stack="main:2", **options):
        self.event(RELEASE, handle, stack=stack, flags=COMPLETE, call=CU_MEM_FREE, **options)

    def fail(self, size, stack="main:1", **options):
        self.event(
            FAILURE, 0, size, stack, device=1, flags=OUT_OF_MEMORY, call=CU_MEM_ALLOC, result=2, **options
        )

    def wait(self, events):
        self.time += events * self.pace

    def write(self, path, end=EXITED, status=0, lost=0, version=1):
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
            "<8sII6QiHH", b"GPUTRACE", version, 0, WALL, token, offset, end_time, WALL, lost, status, end, 0
        )
        path.write_bytes(header + struct.pack("<Q", xxhash.xxh3_64_intdigest(header)) + body)
        return path
