"""`top`, following a program that does what it is told."""
import re
import signal
import termios
from pathlib import Path

import pytest

from harness import REPORT, SHIM, Workspace
from pictured import known_run
from terminal import Terminal

PUPPET = r"""
#include <cuda.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static CUcontext context;
static CUdeviceptr block;
static long count;

static void start(void) { cuInit(0); cuDevicePrimaryCtxRetain(&context, 0); cuCtxSetCurrent(context); }
static void weights(void) { cuMemAlloc(&block, count << 20); }
static void child(void) { cuMemAlloc(&block, count << 20); }
static void *leak(void *unused)
{
    cuCtxSetCurrent(context);
    pthread_setname_np(pthread_self(), "leaker");
    for (long i = 0; i < count; i++) { CUdeviceptr lost; cuMemAlloc(&lost, 1 << 20); usleep(5000); }
    return unused;
}
static void *churn(void *unused)
{
    cuCtxSetCurrent(context);
    for (long i = 0; i < count; i++) {
        CUdeviceptr brief;
        cuMemAlloc(&brief, 4096);
        cuMemFree(brief);
        if (i % 500 == 0)
            usleep(10000);
    }
    return unused;
}
static void on_threads(void *(*work)(void *), int number)
{
    pthread_t threads[4];
    for (int i = 0; i < number; i++) pthread_create(&threads[i], NULL, work, NULL);
    for (int i = 0; i < number; i++) pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
    char word[16];
    start();
    if (argc > 1) { count = atol(argv[1]); child(); return getchar() != EOF; }
    while (scanf("%15s %ld", word, &count) == 2) {
        char command[64];
        snprintf(command, sizeof command, "%s %ld", argv[0], count);
        if (!strcmp(word, "weights")) weights();
        if (!strcmp(word, "free")) cuMemFree(block);
        if (!strcmp(word, "leak")) on_threads(leak, 1);
        if (!strcmp(word, "churn")) on_threads(churn, 4);
        if (!strcmp(word, "spawn") && !popen(command, "w")) return 1;
        puts("done");
        fflush(stdout);
    }
}
"""

SLOW_FREE = """
#include <unistd.h>
int cuMemFree_v2(unsigned long long block)
{
    for (int turn = 0; turn < 3000 && access("go", F_OK); turn++)
        usleep(10000);
    return 0;
}
"""


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("puppet")).compile("puppet", PUPPET)


@pytest.fixture
def puppet(work, program):
    with work.start(program, SIM_CUDA_MEMORY=1 << 30) as process:
        def tell(order):
            print(order, file=process.stdin, flush=True)
            assert process.stdout.readline() == "done\n"
        process.tell = tell
        tell("weights 256")
        yield process


@pytest.fixture
def top(work, puppet):
    with Terminal(work, REPORT, "top", "trace.bin") as terminal:
        terminal.wait_for("256 MiB of 1 GiB", "25%", "puppet: running", "q quits")
        yield terminal


def first_under(title, words):
    return lambda text: re.search(f"^{title}\n.*{words}", text, re.M)


def test_follows_growth_findings_and_the_end(puppet, top):
    top.wait_for("none so far", lambda text: "Fastest-growing" not in text)
    puppet.tell("leak 100")
    top.wait_for("356 MiB of 1 GiB", first_under("Biggest sites", "256 MiB .* weights"),
                 first_under("Fastest-growing sites", "100 MiB .*/s  leak"),
                 first_under("Biggest threads", '"main"'), first_under("Fastest-growing threads", '"leaker"'))
    # 256 of 356 MiB is six eighths.
    top.wait_for("growing: 100 MiB in 100 blocks", lambda text: re.search("▆.*█$", text, re.M))
    assert top.style_of("growing: ")[0] == "red"
    puppet.stdin.close()
    top.wait_for("puppet: exited", "The program has ended", "0 B of 1 GiB", "unfreed: 256 MiB",
                 first_under("Biggest sites at the peak", "weights"))
    top.type("q")
    assert top.finish() == 0


def test_each_event_counts_once_and_is_read_once(work, puppet, top):
    def bytes_read():
        return int(re.search(r"rchar: (\d+)", Path(f"/proc/{top.process.pid}/io").read_text())[1])
    # Events are seen in the ring, and met again in the trace once they are packed.
    for done in range(1, 4):
        puppet.tell("churn 10001")
        top.wait_for(f"{done * 40004 + 1:,} allocations, {done * 40004:,} frees", "256 MiB of 1 GiB")
    top.wait_for("churn: 1")
    assert "-free" not in top.text()
    # Four more frames, each of which moves the clock on the first row.
    before, drawn = bytes_read(), len(top.output)
    top.wait_for(lambda text: top.output[drawn:].count(b"\033[1;") >= 4)
    assert bytes_read() - before < (work.path / "trace.bin").stat().st_size


def test_a_free_seen_before_its_result_is_packed_with_it(work, program):
    slow = work.compile("slow.so", SLOW_FREE, "-shared", "-fPIC")
    with work.start(program, LD_PRELOAD=f"{SHIM} {slow}") as puppet, \
            Terminal(work, REPORT, "top", "trace.bin") as top:
        print("weights 5 weights 3 free 0 churn 2000", file=puppet.stdin, flush=True)
        top.wait_for("2 allocations, 0 frees", " 5 MiB of", "peak 8 MiB")
        top.process.send_signal(signal.SIGSTOP)
        (work.path / "go").touch()
        assert [puppet.stdout.readline() for _ in range(4)] == ["done\n"] * 4
        top.process.send_signal(signal.SIGCONT)
        top.wait_for("running", "8,002 allocations, 8,001 frees")


def test_moves_on_to_the_next_run(work, program):
    work.trace(program, input="weights 1")
    with Terminal(work, REPORT, "top", "trace.bin") as top:
        top.wait_for("exited", "peak 1 MiB")
        work.trace(program, input="weights 2 weights 3")
        top.wait_for("exited", "2 allocations", "peak 5 MiB")


def test_follows_a_new_child(puppet, top):
    puppet.tell("spawn 512")
    top.wait_for("2 of 2 processes running", "768 MiB of 1 GiB",
                 first_under("Biggest sites", "512 MiB .* child"))
    puppet.tell("weights 400")
    top.wait_for("over-capacity: 2 processes asked for 1.14 GiB at once on cuda:0")


def test_survives_resizing_and_a_kill(puppet, top):
    for rows, columns in ((3, 12), (1, 1), (12, 50)):
        top.resize(rows, columns)
        top.wait_for(lambda text: text.split("\n")[-1] == ("q quits." if rows > 1 else "p"))
    puppet.tell("free 0")
    top.resize(40, 140)
    top.wait_for("0 B of 1 GiB", lambda text: text.split("\n")[39] == "q quits.")
    puppet.tell("weights 7")
    puppet.kill()
    top.wait_for("puppet: died", "2 allocations, 1 free", "The program has ended")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_gives_the_terminal_back(top, number):
    assert not termios.tcgetattr(top.master)[3] & termios.ECHO
    top.process.send_signal(number)
    assert top.finish() == 0 and termios.tcgetattr(top.master)[3] & termios.ECHO


def test_waits_for_a_trace_and_honours_no_color(work):
    with Terminal(work, REPORT, "top", "trace.bin", NO_COLOR="1") as top:
        top.wait_for("waiting for trace.bin")
        known_run(work.path / "new").rename(work.path / "trace.bin")
        top.wait_for("growing: 20 MiB")
        assert top.style_of("growing: ")[0] == "default"


def test_one_plain_snapshot_in_a_pipe(work, puppet):
    puppet.tell("leak 20")
    text = work.report("top", status=0, TERM="xterm", LC_ALL="C.UTF-8").stdout
    assert text.isascii() and "\033" not in text and text.count("Devices") == 1
    assert "276 MiB of 1 GiB" in text and first_under("Biggest sites", "256 MiB .* weights")(text)
