/* A Node addon whose only export makes one allocation and its free. Node-API keeps its binary interface, so
 * the little that is needed of it is declared here, and no headers have to be installed. */
#include <stddef.h>
#include <stdint.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);
int napi_create_function(void *environment, const char *name, size_t length,
                         void *(*function)(void *, void *), void *data, void **result);

static void *pair(void *environment, void *call)
{
    uint64_t block;

    (void)environment;
    (void)call;
    if (cuMemAlloc_v2(&block, 64) == 0) /* in the addon */
        cuMemFree_v2(block);
    return NULL;
}

void *napi_register_module_v1(void *environment, void *exports)
{
    napi_create_function(environment, NULL, 0, pair, NULL, &exports);
    return exports;
}
