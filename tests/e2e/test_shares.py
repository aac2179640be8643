"""Who holds a device, in the text reports and in `top`: by process, and inside pools."""

import pytest

from harness import MIB, only
from pictured import crowded_run, known_run, pooled_run
from synthetic import Trace


def lines(work, *arguments):
    return [" ".join(line.split()) for line in work.report(*arguments).stdout.splitlines()]


@pytest.mark.parametrize("command, title", [(("oversub",), "by process:"), (("summary",), "by process:"),
                                            (("top",), "Biggest processes at the peak"),
                                            (("top", "--at", "0.000005"), "Biggest processes")])
def test_each_processes_total(work, command, title):
    crowded_run(work.path)
    shown = lines(work, *command)
    assert shown[shown.index(title) + 1:][:2] == ["180 MiB rank2 (pid 2)", "100 MiB rank1 (pid 1)"]


def test_each_processes_total_in_json(work):
    crowded_run(work.path)
    expected = [{"pid": 2, "host": "node", "bytes": 180 * MIB},
                {"pid": 1, "host": "node", "bytes": 100 * MIB}]
    assert only(work.json("oversub"), "over-capacity")["processes"] == expected
    assert work.json("summary")["devices"][0]["at_peak"]["processes"] == expected


@pytest.mark.parametrize("command", ["oom", "summary", "top"])
def test_one_process_needs_no_table(work, command):
    known_run(work.path / "trace.bin")
    assert not {"by process:", "Biggest processes at the peak"} & set(lines(work, command))


@pytest.mark.parametrize("command", [("top",), ("summary",), ("oversub", "--capacity", "260M")])
def test_sites_name_their_pools(work, command):
    pooled_run(work.path / "trace.bin")
    text = "\n".join(lines(work, *command)).replace("20 blocks ", "")
    assert '160 MiB idle in pool "arena", first slab from grow_arena' in text
    assert '20 MiB in pool "tensors", from keep_frame' in text


@pytest.mark.parametrize("options, used", [((), 30), (("--at", "0.0335"), 10)])
def test_top_lists_pools(work, options, used):
    pooled_run(work.path / "trace.bin")
    assert f'{used} MiB used of 64 MiB reserved "tensors" on cuda:0' in lines(work, "top", *options)


@pytest.mark.parametrize("threads, asked, fit", [([1, 1, 1], "3 processes asked", "2 such processes fit"),
                                                 ([1, 2], "3 threads asked", "2 such threads fit")])
def test_holders_are_called_processes_if_each_has_one_thread(work, threads, asked, fit):
    for pid, count in enumerate(threads, 1):
        trace = Trace(pid=pid, capacity=256 * MIB, uuids=(1,))
        blocks = [trace.allocate(100 * MIB, thread=f"t{number}") for number in range(count)]
        trace.wait(10)
        for block in blocks:
            trace.free(block)
        trace.write(work.path / f"trace.bin.p{pid}")
    finding = only(work.json("oversub", trace="."), "over-capacity")
    assert finding["message"].startswith(asked) and fit in " ".join(finding["advice"])
