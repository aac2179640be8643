/* The dynamic loader, used by a program that is not linked to a driver. */
#include <dlfcn.h>

#include "blocks.h"

typedef CUdeviceptr plugin_function(size_t size);
typedef CUresult allocate_function(CUdeviceptr *, size_t);

#pragma weak cuMemAlloc_v2

static void tell(const char *what, void *found)
{
    const char *error = dlerror();

    printf("%s: %s, %s\n", what, found ? "found" : "missing", error ?: "no error");
}

/* What this prints must not depend on the shim. */
SCENARIO(answers)
{
    static const char *const names[] = {"cuMemAlloc_v2", "cuMemCreate", "cudaMalloc", "clCreateBuffer",
                                        "cudnnCreate",   "puts",        "no_such"};

    for (int round = 0; round < 3; round++) {
        void *handle = round ? dlopen(arguments[2], RTLD_NOW | (round == 1 ? RTLD_LOCAL : RTLD_GLOBAL))
                             : dlopen(NULL, RTLD_NOW);
        EXPECT(handle);
        for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
            tell(names[i], dlsym(handle, names[i]));
            tell("default", dlsym(RTLD_DEFAULT, names[i]));
            tell("next", dlsym(RTLD_NEXT, names[i]));
            tell("versioned", dlvsym(handle, names[i], "NO_SUCH_VERSION"));
        }
    }
    printf("%s\n", dlvsym(RTLD_DEFAULT, "clCreateBuffer", "OPENCL_1.0") ? "found" : "missing");
}

SCENARIO(pending_error)
{
    allocate_function *allocate = dlsym(dlopen(arguments[2], RTLD_NOW), "cuMemAlloc_v2");
    CUdeviceptr block;

    EXPECT(!dlopen("no-such-library.so", RTLD_NOW));
    EXPECT(allocate(&block, 100) == CUDA_SUCCESS);
    const char *error = dlerror();
    EXPECT(error && strstr(error, "no-such-library.so") && !dlerror());
}

SCENARIO(every_handle)
{
    void *driver = dlopen(arguments[2], RTLD_NOW | RTLD_GLOBAL);
    allocate_function *found[] = {dlsym(driver, "cuMemAlloc_v2"), dlsym(RTLD_DEFAULT, "cuMemAlloc_v2"),
                                  dlsym(RTLD_NEXT, "cuMemAlloc_v2"),
                                  dlsym(dlopen(NULL, RTLD_NOW), "cuMemAlloc_v2")};
    CUdeviceptr block;

    for (size_t i = 0; i < 4; i++)
        EXPECT(found[i] && found[i](&block, (size_t)1 << i) == CUDA_SUCCESS);
    EXPECT(dlsym(RTLD_DEFAULT, "getpid"));
    puts("done");
}

SCENARIO(versioned_runtimes)
{
    for (int i = 2; i <= 3; i++) {
        void *runtime = dlopen(arguments[i], RTLD_NOW), *block;
        int (*allocate)(void **, size_t) = dlvsym(runtime, "cudaMalloc", strrchr(arguments[i], '/') + 1);
        int (*last_error)(void) = dlsym(runtime, "cudaGetLastError");
        EXPECT(allocate && allocate(&block, 1000) == 0 && last_error() == 0);
        /* The error must land in the runtime that was called. */
        EXPECT(allocate(&block, (size_t)1 << 40) == 2 && last_error() == 2);
    }
}

SCENARIO(weak_reference)
{
    CUdeviceptr block;

    EXPECT(!cuMemAlloc_v2 || cuMemAlloc_v2(&block, 100) == CUDA_ERROR_NOT_INITIALIZED);
}

SCENARIO(plugins_in_turn)
{
    plugin_function *first = NULL;

    /* So that the driver and the unwinder are loaded for good, and the plugins get the same gap. */
    ((allocate_function *)dlsym(dlopen(arguments[2], RTLD_NOW), "cuMemAlloc_v2"))(NULL, 0);
    for (size_t round = 0; round < 6; round++) {
        void *plugin = dlopen(arguments[3 + round % 2], RTLD_NOW);
        plugin_function *allocate = dlsym(plugin, "plugin_allocate");
        EXPECT(allocate && (!first || allocate == first));
        first = allocate;
        allocate(1000 + round % 2);
        dlclose(plugin);
    }
}

/* With a further argument the plugin is closed again. */
SCENARIO(deep_binding)
{
    allocate_function *allocate = dlsym(dlopen(arguments[2], RTLD_NOW), "cuMemAlloc_v2");
    void *plugin = dlopen(arguments[3], RTLD_LAZY | RTLD_DEEPBIND);
    CUdeviceptr block;

    EXPECT(allocate(&block, 100) == CUDA_SUCCESS);
    ((plugin_function *)dlsym(plugin, "plugin_allocate"))(1000);
    if (arguments[4])
        dlclose(plugin);
}

static void *load_and_unload(void *index)
{
    for (int i = 0; i < 200; i++) {
        void *plugin = dlopen(arguments[3 + (uintptr_t)index % 2], RTLD_NOW);
        EXPECT(plugin);
        ((plugin_function *)dlsym(plugin, "plugin_allocate"))(1000 + (uintptr_t)index % 2);
        dlclose(plugin);
    }
    return NULL;
}

SCENARIO(plugins_racing)
{
    EXPECT(dlopen(arguments[2], RTLD_NOW));
    run_threads(4, load_and_unload);
}

/* The driver goes too, and comes back elsewhere. */
SCENARIO(reload_driver)
{
    for (size_t round = 0; round < 20; round++) {
        void *driver = dlopen(arguments[2], RTLD_NOW);
        CUdeviceptr block;
        EXPECT(((allocate_function *)dlsym(driver, "cuMemAlloc_v2"))(&block, 100) == CUDA_SUCCESS);
        EXPECT(((CUresult(*)(CUdeviceptr))dlsym(driver, "cuMemFree_v2"))(block) == CUDA_SUCCESS);
        dlclose(driver);
        EXPECT(!dlopen(arguments[2], RTLD_NOW | RTLD_NOLOAD));
    }
}

int main(int argc, char **argv)
{
    (void)argc;
    return run_scenario(argv);
}
