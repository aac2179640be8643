"""A C program never reads its own unwind tables, so it runs even if they are missing or damaged."""
import random
import re

import pytest

from harness import PROGRAMS, need, only

DRIVER = [PROGRAMS / "libcounter_driver.so", f"-Wl,-rpath,{PROGRAMS}"]
CALLER = """#include <stddef.h>
int cuMemAlloc_v2(void *block, size_t size);
int lose(void) { size_t block; return cuMemAlloc_v2(&block, 1000); }
int load(void) { return lose(); }
"""
HOST = """#include <dlfcn.h>
int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++)
        if (((int (*)(void))dlsym(dlopen(argv[i], RTLD_NOW), "load"))())
            return 1;
    return 0;
}
"""
# The fiber's code has no tables, and a saved frame pointer leads just past the end of its stack.
FIBER = """#include <sys/mman.h>
#include <ucontext.h>
#include "scenario.h"
int cuMemAlloc_v2(void *block, size_t size);
static char *stack;
static void run(void)
{
    size_t block;
    void **record = __builtin_frame_address(0), *saved = *record;
    *record = stack + 64 * KIB + 64;
    cuMemAlloc_v2(&block, 1000);
    *record = saved;
}
static void start(void) { run(); }
int main(void)
{
    ucontext_t fiber, home;
    EXPECT(cuMemAlloc_v2(&home, 1) == 0);
    stack = mmap((char *)((uintptr_t)&home / MIB * MIB) - 4096 * MIB, 128 * KIB, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    EXPECT(mprotect(stack + 64 * KIB, 64 * KIB, PROT_NONE) == 0 && getcontext(&fiber) == 0);
    fiber.uc_stack = (stack_t){.ss_sp = stack, .ss_size = 64 * KIB};
    fiber.uc_link = &home;
    makecontext(&fiber, start, 0);
    return swapcontext(&home, &fiber);
}
"""


def library(work):
    return work.compile("caller.so", CALLER, "-shared", "-fPIC", *DRIVER)


def extent(work, path, section):
    listing = work.run("readelf", "-SW", path, status=0).stdout
    offset, size = re.search(rf" {re.escape(section)} +\w+ +\w+ (\w+) (\w+)", listing).groups()
    return int(offset, 16), int(size, 16)


@pytest.mark.parametrize("section", [".eh_frame", ".eh_frame_hdr"])
def test_a_section_that_was_stripped(work, section):
    work.run(need("objcopy"), f"--remove-section={section}", library(work), status=0)
    work.trace(work.compile("host", HOST), "./caller.so")
    stack = only(work.json("leaks"), "unfreed")["stack"]
    assert [frame["function"] for frame in stack[:2]] == ["lose", "load"]


@pytest.mark.parametrize("section", [".eh_frame", ".eh_frame_hdr"])
def test_tables_with_wrong_bytes(work, section):
    whole = library(work)
    offset, size = extent(work, whole, section)
    generator = random.Random(1)
    copies = [work.path / f"damaged{number}.so" for number in range(300)]
    for copy in copies:
        content = bytearray(whole.read_bytes())
        for _ in range(generator.choice([1, 2, 8])):
            wrong = generator.choice([0, 0x7f, 0xff, generator.randrange(256)])
            content[offset + generator.randrange(size)] = wrong
        copy.write_bytes(content)
    work.trace(work.compile("host", HOST), *copies)
    assert work.totals()["allocated_bytes"] == 1000 * len(copies)


def test_a_fiber_where_an_unlimited_stack_might_have_grown(work):
    fiber = work.compile("fiber", FIBER, "-fno-asynchronous-unwind-tables", *DRIVER)
    work.trace("sh", "-c", f"ulimit -s $(ulimit -Hs) && exec {fiber}")
    assert work.totals()["allocated_bytes"] == 1001
