"""Runtimes that wheels bring along: under other names, loaded privately, and two in one process."""

import pytest

from harness import MIB, PYTHON, kinds
from hip_harness import COPIES

# `give_back` ends in a tail call, so its return address says nothing of the library that makes it.
PLUGIN = """static void *blocks[100];
static int count;
int take(size_t bytes)
{
    int result = hipMalloc(&blocks[count], bytes);
    /* This call is not wrapped, and its runtime must know the block. */
    return result ?: hipMemcpy(blocks[count++], "x", 1, hipMemcpyDefault);
}
int give_back(void) { return hipFree(blocks[--count]); }
"""

HOST = """#include <dlfcn.h>
#include <string.h>
static void *plugins[2];
static int call(void *library, const char *name, size_t argument)
{
    return ((int (*)(size_t))dlsym(library, name))(argument);
}
/* Each letter of the last argument is a step: A and B take a block, a and b give one back. */
int main(int count, char **words)
{
    for (int i = 0; i < 2; i++) {
        int binding = strstr(words[1], "lazy") ? RTLD_LAZY : RTLD_NOW;
        int scope = i == 0 && strstr(words[1], "global") ? RTLD_GLOBAL : RTLD_LOCAL;
        plugins[i] = dlopen(words[2 + i], binding | scope);
    }
    for (const char *step = words[4]; *step; step++) {
        int i = (*step | 32) - 'a';
        printf("%d ", call(plugins[i], *step < 'a' ? "take" : "give_back", (i + 1) * MIB));
    }
    for (int i = 0; i < 2; i++)
        printf("started=%d ", call(plugins[i], "sim_hip_is_started", 0) & 1);
}"""


def build_plugins(hip, runtimes):
    return [
        hip.build(f"plugin{number}.so", PLUGIN, "-O2", "-shared", "-fPIC", runtime=runtime)
        for number, runtime in enumerate(runtimes)
    ]


@pytest.mark.parametrize("loading", ["now", "lazy", "now,global"])
@pytest.mark.parametrize(
    "runtimes", [COPIES[:2], COPIES[1:], COPIES[:0:-1]], ids=["hashed", "unnamed", "unnamed-first"]
)
def test_each_library_reaches_its_own_copy(hip, loading, runtimes):
    host, plugins = hip.build("host", HOST, "-Wl,--as-needed"), build_plugins(hip, runtimes)
    for steps in "ABABabab", "BAba", "BBb":
        plain = hip.run(host, loading, *plugins, steps, status=0).stdout
        assert plain.startswith("0 " * len(steps))
        assert hip.trace(host, loading, *plugins, steps).stdout == plain
        summary = hip.json("summary")
        assert summary["totals"]["allocated_bytes"] == (steps.count("A") + 2 * steps.count("B")) * MIB
        assert [device["id"] for device in summary["devices"]] == ["hip:0"]
        assert kinds(hip.json("check"), failing=True) == (["unfreed"] if steps == "BBb" else [])
    # The copy that the program left alone was not started by a question either.
    assert plain.endswith("started=1 started=0 " if "global" in loading else "started=0 started=1 ")


def test_a_library_loaded_where_another_was_gets_its_own_copy(hip):
    plugins = build_plugins(hip, COPIES[:2])
    script = f"""if True:
        import ctypes, _ctypes
        runtimes = [ctypes.CDLL(path) for path in {list(map(str, COPIES[:2]))}]
        for path in {list(map(str, plugins))} * 2:
            plugin = ctypes.CDLL(path)
            print(plugin.take(ctypes.c_size_t(4096)), plugin.give_back(), end=" ")
            _ctypes.dlclose(plugin._handle)"""
    assert hip.trace(PYTHON, "-c", script).stdout == "0 0 " * 4
    assert (hip.totals()["allocations"], hip.totals()["frees"]) == (4, 4)


def test_two_copies_through_ctypes_keep_their_own_errors(hip):
    script = f"""if True:
        import ctypes
        first, second = [ctypes.CDLL(path) for path in {list(map(str, COPIES[:2]))}]
        block = ctypes.c_void_p()
        print(first.hipMalloc(None, 64), second.hipMalloc(ctypes.byref(block), 64), first.hipGetLastError(),
              second.hipFree(block), second.hipGetLastError())"""
    assert hip.trace(PYTHON, "-c", script).stdout == "1 0 1 0 0\n"
    assert (hip.totals()["allocations"], hip.totals()["frees"]) == (1, 1)
