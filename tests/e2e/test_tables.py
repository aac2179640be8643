"""A table is filled at the start, its entries are replaced at random, and a clean-up frees what is left."""

import pytest

from harness import MIB, advice, kinds, only, top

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
    use_device(0);
    for (int place = 0; place < 64; place++)
        MAKE(table[place]);
    for (int round = 0; round < ROUNDS; round++) {
        int place = IN_TURN ? round % 64 : rand() % 64;
        churn(1, KIB);
        if (round % LOSES_EVERY != 1)
            DROP(table[place]);
        MAKE(table[place]);
    }
    if (KILLED)
        raise(SIGKILL);
    for (int place = 0; place < 64; place++)
        DROP(table[place]);
}
"""
REPLACING_LINE = 21


def check_table(work, streams, rounds, loses_every, killed=False, in_turn=False):
    flags = {"STREAMS": streams, "ROUNDS": rounds, "LOSES_EVERY": loses_every, "KILLED": killed,
             "IN_TURN": in_turn}
    program = work.compile("table", TABLE, "-include", "signal.h",
                           *(f"-D{name}={value:d}" for name, value in flags.items()))
    work.trace(program, status=-9 if killed else 0)
    return work.json("check")


@pytest.mark.parametrize("streams, kind", [(False, "growing"), (True, "objects")])
@pytest.mark.parametrize("rounds", [60, 150, 1000])
def test_entries_that_are_replaced_and_not_freed_are_one_leak_on_the_replacing_line(
        work, streams, kind, rounds):
    document = check_table(work, streams, rounds, loses_every=2)
    leak = only(document, kind)
    assert set(kinds(document)) - {"churn"} == {kind}
    assert (top(leak)["line"], leak["count"]) == (REPLACING_LINE, rounds // 2)
    assert leak["bytes"] == (0 if streams else rounds // 2 * MIB) and "clean-up freed 64" in advice(leak)


@pytest.mark.parametrize("streams", [False, True])
@pytest.mark.parametrize("killed", [False, True])
@pytest.mark.parametrize("in_turn", [False, True])
@pytest.mark.parametrize("rounds", [40, 60, 150, 1000])
def test_a_table_that_frees_each_entry_before_it_replaces_it_passes(work, streams, rounds, killed, in_turn):
    document = check_table(work, streams, rounds, loses_every=1, killed=killed, in_turn=in_turn)
    assert kinds(document, failing=True) == []


FORGOTTEN = """#include "blocks.h"
int main(void) {
    CUdeviceptr results[64];
    use_device(0);
    for (int layer = 0; layer < 64; layer++)
        ALLOCATE(MIB);
    for (int round = 0; round < 64; round++)
        results[round] = ALLOCATE(MIB);
    for (int round = 0; round < 64; round++)
        RELEASE(results[round]);
}
"""


def test_as_many_forgotten_weights_as_there_are_results_make_no_table(work):
    work.trace(work.compile("forgotten", FORGOTTEN))
    assert [top(finding)["line"] for finding in work.json("check")["findings"] if finding["fails"]] == [6]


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
