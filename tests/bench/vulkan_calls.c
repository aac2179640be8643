/* vulkan_calls cuda|allocate|bind|dispatch COUNT
 * Makes so many calls of one sort on a do-nothing driver, and prints the thread's CPU time for each in
 * nanoseconds. What a call needs before it and the frees after it are not timed. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <vulkan/vulkan.h>

int cuMemAlloc_v2(uint64_t *pointer, size_t size);
int cuMemFree_v2(uint64_t pointer);

enum {
    BATCH = 16384,
};

static VkDevice device;
static VkDeviceMemory arena, blocks[BATCH];
static VkBuffer buffers[BATCH];
static uint64_t pointers[BATCH];
static const VkMemoryAllocateInfo request = {.allocationSize = 64};

static double now(void)
{
    struct timespec time;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

#define EACH(statement)                                                                                      \
    for (size_t i = 0; i < BATCH; i++)                                                                       \
    statement
#define TIMED(statement)                                                                                     \
    ({                                                                                                       \
        double start_ = now();                                                                               \
        EACH(statement);                                                                                     \
        now() - start_;                                                                                      \
    })

static double time_batch(const char *sort)
{
    double spent;

    if (strcmp(sort, "cuda") == 0) {
        spent = TIMED(cuMemAlloc_v2(&pointers[i], 64));
        EACH(cuMemFree_v2(pointers[i]));
    } else if (strcmp(sort, "allocate") == 0) {
        spent = TIMED(vkAllocateMemory(device, &request, NULL, &blocks[i]));
        EACH(vkFreeMemory(device, blocks[i], NULL));
    } else if (strcmp(sort, "bind") == 0) {
        EACH(vkCreateBuffer(device, &(VkBufferCreateInfo){.size = 64}, NULL, &buffers[i]));
        spent = TIMED(vkBindBufferMemory(device, buffers[i], arena, i * 64));
        EACH(vkDestroyBuffer(device, buffers[i], NULL));
    } else {
        PFN_vkCmdDispatch dispatch = (PFN_vkCmdDispatch)vkGetDeviceProcAddr(device, "vkCmdDispatch");
        spent = TIMED((dispatch(NULL, 1, 1, 1), vkCmdDispatch(NULL, 1, 1, 1))) / 2;
    }
    return spent;
}

int main(int argc, char **argv)
{
    size_t batches = argc == 3 ? strtoull(argv[2], NULL, 10) / BATCH : 0;
    VkInstance instance;
    VkPhysicalDevice card;
    double spent = 0;

    if (!batches)
        return 2;
    vkCreateInstance(&(VkInstanceCreateInfo){0}, NULL, &instance);
    vkEnumeratePhysicalDevices(instance, &(uint32_t){1}, &card);
    vkCreateDevice(card, &(VkDeviceCreateInfo){0}, NULL, &device);
    vkAllocateMemory(device, &(VkMemoryAllocateInfo){.allocationSize = (VkDeviceSize)BATCH * 64}, NULL,
                     &arena);
    for (size_t batch = 0; batch < batches; batch++)
        spent += time_batch(argv[1]);
    printf("%f\n", spent / (double)(batches * BATCH));
    return 0;
}
