"""No wrapped call needs one of the dynamic loader's locks, and the shim holds none across a fork."""

import pytest

from harness import PROGRAMS, SHIM, line_of

LIBRARIES = [PROGRAMS / f"lib{name}.so" for name in ("counter_driver", "plugin_first", "waiting_plugin")]
HOSTILE_PRELOAD = f"{SHIM} {PROGRAMS}/libhostile_system.so"


@pytest.fixture(params=["this glibc", "no index of objects"])
def trace(request, work):
    """Before 2.35 glibc has no _dl_find_object, and the shim has only the loader's list."""
    variables = {} if request.param == "this glibc" else {"LD_PRELOAD": HOSTILE_PRELOAD, "HOSTILE": "index"}
    return lambda scenario, *more: work.trace(
        PROGRAMS / "loader_locks", scenario, *LIBRARIES, *more, timeout=60, **variables
    )


def lines_of_allocations(work, depth):
    return [event["stack"][depth]["line"] for event in work.events() if event["event"] == "allocate"]


def test_a_constructor_and_a_destructor_wait_for_a_thread_that_calls_the_driver(work, trace):
    trace("constructor_joins_a_thread")
    line = line_of("tests/programs/waiting_plugin.c", "on the plugin's thread")
    assert lines_of_allocations(work, 0) == [line] * 2


@pytest.mark.parametrize(
    "scenario, count",
    [("callback_joins_a_thread", 1), ("checked_reads_are_refused", 1), ("fork_while_the_list_is_locked", 5)],
)
def test_a_call_while_a_thread_is_inside_dl_iterate_phdr(work, trace, scenario, count):
    trace(scenario)
    line = line_of("tests/programs/loader_locks.c", "while a lock is held")
    assert lines_of_allocations(work, 2) == [line] * count


def test_a_child_forked_during_dlsym_can_use_the_loader(work, trace):
    trace("fork_during_dlsym")
    assert work.files() == []


@pytest.mark.parametrize("scenario, count", [("fork_during_dlopen", 100), ("calls_during_dlopen", 10000)])
def test_a_call_while_libraries_come_and_go(work, trace, scenario, count):
    broken = work.compile("broken.so", "extern int absent; int *user = &absent;", "-shared", "-fPIC")
    trace(scenario, broken)
    line = line_of("tests/programs/loader_locks.c", "while a lock is held")
    assert lines_of_allocations(work, 2) == [line] * count


def test_a_child_forked_while_exit_handlers_are_registered(work, trace):
    trace("fork_during_atexit")
    assert work.totals()["allocations"] == 100


TEARDOWN = """#include <sys/wait.h>
#include "blocks.h"
static void *nothing(void *unused) { return unused; }
static void tear_down(void) { cuDevicePrimaryCtxRelease(0); }
int main(int argc, char **argv)
{
    run_threads(1, nothing);
    if (fork())
        return wait(NULL) < 0;
    if (strcmp(argv[1], "at exit") == 0)
        atexit(tear_down);
    use_device(0);
    ALLOCATE(1000);
    if (strcmp(argv[1], "in main") == 0)
        tear_down();
}
"""


@pytest.mark.parametrize("when, leaked", [("at exit", [1000]), ("in main", [])])
def test_the_child_of_a_threaded_parent_knows_a_runtimes_teardown_at_exit(work, when, leaked):
    work.trace(work.compile("app", TEARDOWN), when)
    findings = work.json("leaks")["findings"]
    assert [found["bytes"] for found in findings if found["kind"] == "unfreed"] == leaked


def test_the_shim_imports_nothing_that_takes_a_loaders_lock_of_its_own_accord(work):
    listing = work.run("nm", "-D", "--undefined-only", SHIM, status=0).stdout
    imported = {line.split()[-1].split("@")[0] for line in listing.splitlines()}
    assert "mmap" in imported
    assert not imported & {"dl_iterate_phdr", "dladdr", "backtrace", "__tls_get_addr", "_Unwind_Backtrace"}
