"""What it costs to find a real function again must not depend on how many libraries a process has."""
import shutil

from harness import SHIM, need

LIBRARIES, ROUNDS = 300, 20
# Opens the libraries and then the plugin. Each round closes a handle and allocates.
HOST = f"""#include <dlfcn.h>
#include "scenario.h"
int main(int argc, char **argv)
{{
    for (int i = 2; i < argc; i++)
        EXPECT(dlopen(argv[i], RTLD_NOW));
    int (*use)(void) = dlsym(dlopen("./plugin.so", RTLD_NOW), "use");
    for (int round = 0; round < atoi(argv[1]); round++)
        EXPECT(dlclose(dlopen("libc.so.6", RTLD_NOW)) == 0 && use() == 0);
    return 0;
}}
"""
PLUGIN = """#include <cuda.h>
int use(void)
{
    CUcontext context;
    CUdeviceptr block;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxSetCurrent(context) ||
           cuMemAlloc(&block, 1000) || cuMemFree(block);
}
"""


def checked_reads(work, rounds, libraries):
    work.run(need("strace"), "-o", "calls", "-e", "process_vm_readv,pread64", "-E", f"LD_PRELOAD={SHIM}",
             "./host", rounds, *libraries, status=0)
    assert work.totals()["allocations"] == rounds
    return len((work.path / "calls").read_text().splitlines())


def test_a_dlclose_does_not_start_the_search_again(work):
    work.compile("host", HOST)
    work.compile("plugin.so", PLUGIN, "-shared", "-fPIC")
    empty = work.compile("empty.so", "int unused;", "-shared", "-fPIC")
    libraries = [shutil.copy(empty, work.path / f"empty{number}.so") for number in range(LIBRARIES)]
    later_rounds = checked_reads(work, 1 + ROUNDS, libraries) - checked_reads(work, 1, libraries)
    # One search would read each library at least once.
    assert later_rounds < ROUNDS * LIBRARIES
