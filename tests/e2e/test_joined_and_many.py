"""Traces joined into one file, bytes after a trace's end, and runs of very many processes."""

import struct

import pytest
import xxhash

from harness import MIB, REPORT, only
from synthetic import DIED, Trace


def written(work, pid, leaks, **options):
    trace = Trace(pid=pid)
    block = trace.allocate(MIB)
    if not leaks:
        trace.free(block)
    path = trace.write(work.path / "part", **options)
    content = path.read_bytes()
    path.unlink()
    return content


@pytest.mark.parametrize("leaks", [(0, 1), (1, 0), (0, 0, 1), (0, 0)])
def test_every_trace_in_a_joined_file_is_read(work, leaks):
    parts = [written(work, 1 + index, leak) for index, leak in enumerate(leaks)]
    (work.path / "trace.bin").write_bytes(b"".join(parts))
    assert work.totals()["allocations"] == len(leaks)
    work.report("check", status=max(leaks))
    work.report("pack", "-o", "packed", status=0)
    work.report("check", trace="packed", status=max(leaks))


def test_a_leak_after_a_repeated_trace_is_read(work):
    clean = written(work, 1, leaks=False)
    (work.path / "trace.bin").write_bytes(clean + clean + written(work, 2, leaks=True))
    assert only(work.json("check", status=1), "unfreed")["bytes"] == MIB


def test_other_bytes_after_a_repeated_trace_are_reported(work):
    clean = written(work, 1, leaks=False)
    (work.path / "trace.bin").write_bytes(clean + clean + b"\n" + written(work, 2, leaks=True))
    assert "bytes after the trace's end" in work.report("check", status=3).stdout
    (work.path / "trace.bin").write_bytes(clean + clean)
    work.report("check", status=0)


def test_a_trace_joined_to_one_without_an_end_does_not_pass(work):
    (work.path / "trace.bin").write_bytes(written(work, 1, False, end=0) + written(work, 2, False, end=DIED))
    work.report("check", status=3)


@pytest.mark.parametrize("rest", [b"\n", b"GPUTRACE", bytes(4096), b"log line\n" * 9], ids=len)
def test_other_bytes_after_the_end_are_reported(work, rest):
    (work.path / "trace.bin").write_bytes(written(work, 1, leaks=False) + rest)
    assert f"the {len(rest)} bytes after the trace's end" in work.report("check", status=3).stdout
    (work.path / "trace.bin").write_bytes(written(work, 1, leaks=True) + rest)
    work.report("check", status=1)


def test_chunks_that_the_header_does_not_count_yet_are_read(work):
    whole = written(work, 1, leaks=True)
    last_chunk = 16 + 56
    header = whole[:32] + struct.pack("<Q", len(whole) - last_chunk) + whole[40:72]
    checksum = struct.pack("<Q", xxhash.xxh3_64_intdigest(header))
    (work.path / "trace.bin").write_bytes(header + checksum + whole[80:])
    assert only(work.json("check", status=1), "unfreed")["bytes"] == MIB


def test_ten_thousand_processes_alive_together_need_few_descriptors(work):
    (work.path / "run").mkdir()
    for pid in range(1, 10_001):
        trace = Trace(pid=pid, uuids=(1,))
        block = trace.allocate(1000)
        trace.wait(10)
        if pid != 10_000:
            trace.free(block)
        trace.write(work.path / f"run/trace.bin.p{pid}")
    limited = f"ulimit -n 1024; exec {REPORT}"
    assert '"allocations":\t10000,' in work.run("sh", "-c", f"{limited} summary --format json run").stdout
    result = work.run("sh", "-c", f"{limited} check run", status=1)
    assert "1000 B in 1 block" in result.stdout and "warning" not in result.stdout
