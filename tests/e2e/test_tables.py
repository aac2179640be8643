"""A table is filled at the start, its entries are replaced at random, and a clean-up frees what is left."""

import pytest

from harness import MIB, advice, kinds, only, top
from synthetic import Trace

TABLE = """#include "blocks.h"
#if STREAMS
typedef CUstream entry;
#define MAKE(place) EXPECT(!cuStreamCreate(&place, 0))
#define DROP(place) EXPECT(!cuStreamDestroy(place))
#else
typedef CUdeviceptr entry;
#define MAKE(place) place = ALLOCATE(MIB)
#define DROP(place) RELEASE(place)
#endif
int main(void) {
    entry table[64];
    int is_replaced[64] = {0}, lost_replacements = 0;
    use_device(0);
    for (int place = 0; place < 64; place++)
        MAKE(table[place]);
    for (int round = 0; round < ROUNDS; round++) {
        int place = IN_TURN ? round % 64 : rand() % 64;
        churn(1, KIB);
        if (round % LOSES_EVERY != 1)
            DROP(table[place]);
        else
            lost_replacements += is_replaced[place];
        MAKE(table[place]);
        is_replaced[place] = 1;
    }
    printf("%d", lost_replacements);
    if (KILLED)
        raise(SIGKILL);
    for (int place = 0; place < 64; place++)
        DROP(table[place]);
}
"""
REPLACING_LINE = 24


def check_table(work, streams, rounds, loses_every, killed=False, in_turn=False):
    flags = {"STREAMS": streams, "ROUNDS": rounds, "LOSES_EVERY": loses_every, "KILLED": killed,
             "IN_TURN": in_turn}
    program = work.compile("table", TABLE, "-include", "signal.h",
                           *(f"-D{name}={value:d}" for name, value in flags.items()))
    printed = work.trace(program, status=-9 if killed else 0).stdout
    return work.json("check"), printed


@pytest.mark.parametrize("streams, kind", [(False, "growing"), (True, "objects")])
@pytest.mark.parametrize("rounds", [60, 150, 1000])
def test_entries_that_are_replaced_and_not_freed_are_one_leak_on_the_replacing_line(
        work, streams, kind, rounds):
    document, lost_replacements = check_table(work, streams, rounds, loses_every=2)
    leak = only(document, kind)
    assert set(kinds(document)) - {"churn"} == {kind}
    assert top(leak)["line"] == REPLACING_LINE
    if streams:
        assert leak["count"] == int(lost_replacements)
    else:
        assert leak["bytes"] == rounds // 2 * MIB and "clean-up freed 64" in advice(leak)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize("rounds", [40, 60, 150, 1000])
def test_a_table_that_frees_each_entry_before_it_replaces_it_passes(work, streams, rounds, killed, in_turn):
    document, _ = check_table(work, streams, rounds, loses_every=1, killed=killed, in_turn=in_turn)
    assert kinds(document, failing=True) == []


FORGOTTEN = """#include "blocks.h"
int main(void) {
    CUdeviceptr results[64];
    use_device(0);
    for (int layer = 0; layer < 64; layer++)
        ALLOCATE(MIB);
    for (int round = 0; round < 64 + LOST; round++)
        results[round % 64] = (churn(1, KIB), ALLOCATE(2 * MIB));
    for (int round = 0; round < 64; round++)
        RELEASE(results[round]);
}
"""


@pytest.mark.parametrize("lost", [0, 100])
def test_as_many_forgotten_weights_as_there_are_results_make_no_table(work, lost):
    work.trace(work.compile("forgotten", FORGOTTEN, f"-DLOST={lost}"))
    told = {top(finding)["line"]: finding["count"] for finding in work.json("check")["findings"]
            if finding["fails"]}
    assert told == ({6: 64, 8: lost} if lost else {6: 64})


def test_what_the_shutdown_frees_is_not_lost_from_a_table(work):
    """A pool of 16 is trimmed to 8, and static destructors free those and 8 weights."""
    trace = Trace(uuids=(1,))
    weights, pool = ([trace.allocate(MIB, stack) for _ in range(count)]
                     for stack, count in [("load:1 main:2", 8), ("fill:1 main:3", 16)])
    for block in pool[:8]:
        trace.free(block, "trim:1 main:4")
    for block in weights + pool[8:]:
        trace.free(block, "drop:1 exit:1")
    trace.write(work.path / "trace.bin")
    work.report("check", status=0)


ONE_CALL = """#include "blocks.h"
int main(void) {
    CUdeviceptr table[100] = {0};
    use_device(0);
    for (int round = 0; round < 100; round++) {
        int place = OVERWRITES ? rand() % 100 : round;
        churn(1, KIB);
        table[place] = ALLOCATE(MIB);
    }
    int kept = 0;
    for (int place = 0; place < 100; place++)
        kept += table[place] && !cuMemFree(table[place]);
    printf("%d", kept);
}
"""


@pytest.mark.parametrize("overwrites", [True, False])
def test_blocks_that_a_clean_up_missed_are_one_finding_and_counted_once(work, overwrites):
    kept = int(work.trace(work.compile("table", ONE_CALL, f"-DOVERWRITES={overwrites:d}")).stdout)
    told = [(finding["kind"], finding["count"]) for finding in work.json("leaks")["findings"]]
    assert told == [("growing", 100 - kept) if overwrites else ("accumulating", 100)]


MODULES = """#include "blocks.h"
int main(void) {
    CUmodule cache[16];
    use_device(0);
    churn(1, MIB);
    for (int query = 0; query < 200; query++)
        EXPECT(!cuModuleLoadData(&cache[query % 16], "code"));
    for (int place = 0; place < UNLOADED; place++)
        EXPECT(!cuModuleUnload(cache[place]));
}
"""


@pytest.mark.parametrize("unloaded, told", [(16, [("accumulating", 200 - 16)]), (0, [])])
def test_modules_that_a_clean_up_misses_get_a_note_even_without_steps(work, unloaded, told):
    work.trace(work.compile("modules", MODULES, f"-DUNLOADED={unloaded}"))
    assert [(finding["kind"], finding["count"]) for finding in work.json("check")["findings"]] == told
