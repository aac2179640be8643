/* cases NAME [fixed]: one way of using Vulkan, with its fault or without. A comment of one word marks each
 * line that a test expects to be blamed. */
#include <pthread.h>
#include <signal.h>

#include "client.h"

enum {
    ROUNDS = 40,
    THREADS = 8,
};

static bool fixed;

static void identity(void)
{
    VkPhysicalDeviceIDProperties *ids = INFO(PhysicalDeviceIDProperties, PHYSICAL_DEVICE_ID_PROPERTIES);
    VkPhysicalDeviceProperties2 *about =
        INFO(PhysicalDeviceProperties2, PHYSICAL_DEVICE_PROPERTIES_2, .pNext = ids);
    VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget =
        INFO(PhysicalDeviceMemoryBudgetPropertiesEXT, PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT);
    VkPhysicalDeviceMemoryProperties2 *newer =
        INFO(PhysicalDeviceMemoryProperties2, PHYSICAL_DEVICE_MEMORY_PROPERTIES_2, .pNext = budget);
    VkPhysicalDeviceMemoryProperties older;
    VkDeviceMemory memory = ALLOCATE(4 * MIB);

    vk.GetPhysicalDeviceProperties2(card, about);
    vk.GetPhysicalDeviceMemoryProperties2(card, newer);
    vk.GetPhysicalDeviceMemoryProperties(card, &older);
    printf("%s\n", about->properties.deviceName);
    for (unsigned i = 0; i < VK_UUID_SIZE; i++)
        printf("%02x", ids->deviceUUID[i]);
    for (uint32_t heap = 0; heap < older.memoryHeapCount; heap++)
        printf("\n%lu %lu %lu %lu", older.memoryHeaps[heap].size,
               newer->memoryProperties.memoryHeaps[heap].size, budget->heapBudget[heap],
               budget->heapUsage[heap]);
    FREE(memory);
}

/* Each form of bind, and an import. It prints what the two images take. */
static void families(void)
{
    VkDeviceMemory arena = ALLOCATE(8 * MIB), own = ALLOCATE(2 * MIB);
    VkBuffer first = BOUND(MIB, arena, 0), alone = BOUND(2 * MIB, own, 0),
             pair[] = {BUFFER(MIB), BUFFER(MIB)};
    VkImage images[] = {IMAGE(64), IMAGE(128)};
    VkMemoryRequirements needs[2];
    VkBindBufferMemoryInfo binds[2];
    void *pages = aligned_alloc(64 * KIB, MIB);

    for (int i = 0; i < 2; i++) {
        binds[i] = *INFO(BindBufferMemoryInfo, BIND_BUFFER_MEMORY_INFO, .buffer = pair[i], .memory = arena,
                         .memoryOffset = (i + 1) * MIB);
        vk.GetImageMemoryRequirements(device, images[i], &needs[i]);
    }
    must(vk.BindBufferMemory2(device, 2, binds));
    must(vk.BindImageMemory(device, images[0], arena, 4 * MIB));
    must(vk.BindImageMemory2(device, 1,
                             INFO(BindImageMemoryInfo, BIND_IMAGE_MEMORY_INFO, .image = images[1],
                                  .memory = arena, .memoryOffset = 5 * MIB)));
    VkDeviceMemory import =
        ALLOCATE(MIB, .pNext = INFO(ImportMemoryHostPointerInfoEXT, IMPORT_MEMORY_HOST_POINTER_INFO_EXT,
                                    .handleType = VK_EXTERNAL_MEMORY_HANDLE_TYPE_HOST_ALLOCATION_BIT_EXT,
                                    .pHostPointer = pages));
    printf("%lu\n", needs[0].size + needs[1].size);
    for (int i = 0; i < 2; i++) {
        DESTROY(Buffer, pair[i]);
        DESTROY(Image, images[i]);
    }
    DESTROY(Buffer, first);
    DESTROY(Buffer, alone);
    FREE(import);
    FREE(own);
    FREE(arena);
    FREE(VK_NULL_HANDLE);
    free(pages);
}

static void one_buffer(void)
{
    VkDeviceMemory memory = ALLOCATE(MIB);

    DESTROY(Buffer, BOUND(MIB, memory, 0));
    FREE(memory);
}

/* On the stand-in card, type 0 is the card's, 1 the host's, and 2 the part of the card that the host sees. */
static void heaps(void)
{
    VkDeviceMemory all[] = {ALLOCATE(8 * MIB), ALLOCATE(32 * MIB, .memoryTypeIndex = 1),
                            ALLOCATE(2 * MIB, .memoryTypeIndex = 2)};

    for (int i = 0; i < 3; i++)
        FREE(all[i]);
}

static void blocks(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        VkDeviceMemory memory = ALLOCATE(MIB); /* blocks */
        if (fixed)
            FREE(memory);
    }
}

static void blocks_and_buffers(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        VkDeviceMemory memory = ALLOCATE(MIB); /* blocks_and_buffers */
        VkBuffer buffer = BOUND(4 * KIB, memory, 0);
        set_name(VK_OBJECT_TYPE_BUFFER, buffer, "particles");
        if (fixed) {
            DESTROY(Buffer, buffer);
            FREE(memory);
        }
    }
}

static void emptied_blocks(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        VkDeviceMemory memory = ALLOCATE(MIB); /* emptied_blocks */
        VkBuffer vertices = BOUND(MIB / 2, memory, 0), indexes = BOUND(MIB / 2, memory, MIB / 2);
        DESTROY(Buffer, vertices);
        DESTROY(Buffer, indexes);
        if (fixed)
            FREE(memory);
    }
}

static void inside(void)
{
    VkDeviceMemory arena = ALLOCATE(64 * MIB);

    for (int round = 0; round < ROUNDS; round++) {
        VkBuffer scratch = BOUND(MIB, arena, 0), kept = BUFFER(MIB);
        char name[32];
        snprintf(name, sizeof name, "tile %d", round);
        set_name(VK_OBJECT_TYPE_BUFFER, kept, name);
        must(vk.BindBufferMemory(device, kept, arena, (round + 1) * MIB)); /* inside */
        DESTROY(Buffer, scratch);
        if (fixed)
            DESTROY(Buffer, kept);
    }
    FREE(arena);
}

/* The mended twin frees the memory first too, which Vulkan allows. */
static void outliving(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        VkDeviceMemory memory = ALLOCATE(2 * MIB);
        VkBuffer first = BOUND(MIB, memory, 0);
        VkBuffer second = BOUND(MIB, memory, MIB); /* outliving */
        FREE(memory);
        DESTROY(Buffer, first);
        if (fixed)
            DESTROY(Buffer, second);
    }
}

static void left_at_the_end(void)
{
    VkDeviceMemory memory = ALLOCATE(4 * MIB); /* left_at_the_end */
    VkBuffer first = BOUND(MIB, memory, 0), second = BOUND(MIB, memory, MIB);

    set_name(VK_OBJECT_TYPE_DEVICE_MEMORY, memory, "font atlas");
    if (fixed) {
        DESTROY(Buffer, first);
        DESTROY(Buffer, second);
        FREE(memory);
    }
}

/* Follows lines of "+ NUMBER OFFSET SIZE" and "- NUMBER" in one block, and leaves the rest bound. */
static void scripted(void)
{
    static VkBuffer buffers[4096];
    VkDeviceMemory arena = ALLOCATE(strtoull(getenv("ARENA") ?: "0", NULL, 10));
    void (*mark)(const char *) = dlsym(RTLD_DEFAULT, "gputrace_mark");
    char line[128], *at;

    while (fgets(line, sizeof line, stdin)) {
        VkBuffer *buffer = &buffers[strtoull(line + 1, &at, 10) % 4096];
        VkDeviceSize offset = strtoull(at, &at, 10), size = strtoull(at, &at, 10);
        if (*line == '+')
            *buffer = BOUND(size, arena, offset);
        else if (*line == '-')
            DESTROY(Buffer, *buffer);
        else if (mark)
            mark(strtok(line, "\n"));
    }
}

/* Eight blocks of 8 MiB each keep one small buffer, or in the twin none. Then a larger one is asked for. */
static void fragments(void)
{
    for (int block = 0; block < 8; block++) {
        VkDeviceMemory memory = ALLOCATE(8 * MIB);
        VkBuffer large = BOUND(7 * MIB, memory, 0);
        VkBuffer small = BOUND(64 * KIB, memory, 7 * MIB); /* fragments */
        DESTROY(Buffer, large);
        if (fixed)
            DESTROY(Buffer, small);
    }
    FREE(ALLOCATE(16 * MIB));
}

static void until_full(void)
{
    for (;;) {
        FREE(ALLOCATE(64 * KIB));
        VkDeviceMemory memory = ALLOCATE(MIB); /* until_full */
        (void)BOUND(MIB, memory, 0);
    }
}

/* As VMA does, it binds into blocks while it can get one, and then gives each buffer memory of its own. */
static void falls_back(void)
{
    VkDeviceMemory scratch = ALLOCATE(MIB), block = VK_NULL_HANDLE;

    for (int round = 0;; round++) {
        DESTROY(Buffer, BOUND(KIB, scratch, 0));
        if (!block || round % 16 == 0)
            vk.AllocateMemory(device, MEMORY_INFO(16 * MIB), NULL, &block);
        if (block)
            (void)BOUND(MIB, block, round % 16 * MIB); /* falls_back */
        else
            (void)BOUND(MIB, ALLOCATE(MIB), 0);
    }
}

static VkQueue the_queue(void)
{
    VkQueue queue;

    vk.GetDeviceQueue(device, 0, 0, &queue);
    return queue;
}

static void submit(int times)
{
    while (times--)
        must(vk.QueueSubmit(the_queue(), 0, NULL, VK_NULL_HANDLE));
}

/* A service with no window loads through a staging block, makes its semaphores, and works until it is
 * stopped. The faulty one makes a fence for each job. */
static void service(void)
{
    NEW(VkCommandPool, CreateCommandPool, INFO(CommandPoolCreateInfo, COMMAND_POOL_CREATE_INFO));
    for (int round = 0; round < ROUNDS; round++) {
        VkDeviceMemory staging = ALLOCATE(MIB);
        ALLOCATE(MIB);
        submit(1);
        FREE(staging);
    }
    for (int i = 0; i < 100; i++)
        NEW(VkSemaphore, CreateSemaphore, INFO(SemaphoreCreateInfo, SEMAPHORE_CREATE_INFO));
    for (int job = 0; job < 1000; job++) {
        if (!fixed)
            NEW(VkFence, CreateFence, INFO(FenceCreateInfo, FENCE_CREATE_INFO)); /* service */
        submit(1);
    }
    raise(SIGKILL);
}

/* It never frees. The twin is stopped while it loads, and the other works between its blocks. */
static void never_frees(void)
{
    for (int round = 0; round < ROUNDS; round++) {
        ALLOCATE(MIB); /* never_frees */
        submit(fixed ? 2 : 10);
    }
    raise(SIGKILL);
}

/* On the stand-in card, the block fits but the work does not. The twin then makes room and tries again. */
static void fails_late(void)
{
    VkDeviceMemory memory = ALLOCATE(95 * MIB);
    VkResult result = vk.QueueSubmit(the_queue(), 0, NULL, VK_NULL_HANDLE); /* fails_late */

    must(fixed ? VK_SUCCESS : result);
    FREE(memory);
    submit(1);
    exit(1);
}

static void waits(void)
{
    puts("ready");
    fflush(stdout);
    getchar();
}

static void retries(void)
{
    for (int attempt = 0; attempt < 4; attempt++) {
        VkDeviceMemory memory = VK_NULL_HANDLE;
        printf("%d ", vk.AllocateMemory(device, MEMORY_INFO(MIB), NULL, &memory));
        FREE(memory);
    }
}

static void freed_twice(void)
{
    VkDeviceMemory memory = ALLOCATE(MIB);

    set_name(VK_OBJECT_TYPE_DEVICE_MEMORY, memory, "shadow map");
    FREE(memory);
    if (!fixed)
        FREE(memory); /* freed_twice */
}

static void destroyed_twice(void)
{
    VkBuffer buffer = BUFFER(MIB);

    FREE(ALLOCATE(MIB));
    DESTROY(Buffer, buffer);
    if (!fixed)
        DESTROY(Buffer, buffer); /* destroyed_twice */
}

static void never_allocated(void)
{
    FREE(fixed ? VK_NULL_HANDLE : (VkDeviceMemory)0x1000); /* never_allocated */
}

static void too_many(void)
{
    VkDeviceMemory all[20];

    for (int i = 0; i < (fixed ? 4 : 20); i++)
        all[i] = ALLOCATE(KIB * (i + 1)); /* too_many */
    for (int i = 0; i < (fixed ? 4 : 20); i++)
        FREE(all[i]);
}

static void *work(void *arena)
{
    static unsigned places;
    VkDeviceSize offset = __atomic_fetch_add(&places, 1, __ATOMIC_RELAXED) * MIB;

    for (int round = 0; round < 500; round++) {
        one_buffer();
        DESTROY(Buffer, BOUND(MIB, arena, offset));
    }
    return NULL;
}

static void threads(void)
{
    VkDeviceMemory arena = ALLOCATE(THREADS * MIB);
    pthread_t all[THREADS];

    for (int i = 0; i < THREADS; i++)
        pthread_create(&all[i], NULL, work, arena);
    for (int i = 0; i < THREADS; i++)
        pthread_join(all[i], NULL);
    FREE(arena);
}

static void reopened(void)
{
    for (int round = 0; round < 12; round++) {
        one_buffer();
        if (fixed) {
            vk.DestroyDevice(device, NULL);
            vk.DestroyInstance(instance, NULL);
            open_instance();
        }
        open_device();
    }
}

/* SPIR-V for a compute shader that does nothing. */
// clang-format off
static const uint32_t empty_shader[] = {
    0x07230203, 0x10000, 0, 5, 0,
    0x20011, 1,                  /* OpCapability Shader */
    0x3000e, 0, 1,               /* OpMemoryModel Logical GLSL450 */
    0x5000f, 5, 1, 0x6e69616d, 0, /* OpEntryPoint GLCompute %1 "main" */
    0x60010, 1, 17, 1, 1, 1,     /* OpExecutionMode %1 LocalSize 1 1 1 */
    0x20013, 2,                  /* %2 = OpTypeVoid */
    0x30021, 3, 2,               /* %3 = OpTypeFunction %2 */
    0x50036, 2, 1, 0, 3,         /* %1 = OpFunction %2 None %3 */
    0x200f8, 4, 0x100fd, 0x10038, /* OpLabel, OpReturn, OpFunctionEnd */
};

#define ONE_OF(type, object) ({ Vk##type made_ = (object); if (fixed) DESTROY(type, made_); })
#define PLAIN(type, constant, ...) \
    ONE_OF(type, NEW(Vk##type, Create##type, INFO(type##CreateInfo, constant##_CREATE_INFO, __VA_ARGS__)))

static void objects(void)
{
    VkDeviceMemory memory = ALLOCATE(2 * MIB);
    VkBuffer buffer = BOUND(KIB, memory, 0);
    VkImage image = IMAGE(16);
    VkShaderModule shader = NEW(VkShaderModule, CreateShaderModule,
        INFO(ShaderModuleCreateInfo, SHADER_MODULE_CREATE_INFO, .codeSize = sizeof empty_shader, .pCode = empty_shader));
    VkPipelineLayout layout = NEW(VkPipelineLayout, CreatePipelineLayout,
        INFO(PipelineLayoutCreateInfo, PIPELINE_LAYOUT_CREATE_INFO));
    VkComputePipelineCreateInfo *pipeline_info = INFO(ComputePipelineCreateInfo, COMPUTE_PIPELINE_CREATE_INFO,
        .layout = layout, .stage = *INFO(PipelineShaderStageCreateInfo, PIPELINE_SHADER_STAGE_CREATE_INFO,
                                         .stage = VK_SHADER_STAGE_COMPUTE_BIT, .module = shader, .pName = "main"));
    VkDescriptorPoolSize sizes = {VK_DESCRIPTOR_TYPE_SAMPLER, 1};
    VkImageSubresourceRange all = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1};
    VkFormat format = VK_FORMAT_R8G8B8A8_UNORM;
    VkPipeline pipeline;

    must(vk.BindImageMemory(device, image, memory, MIB));
    for (int round = 0; round < ROUNDS; round++) {
        one_buffer();
        ONE_OF(Buffer, BUFFER(MIB)); /* buffer */
        ONE_OF(Image, IMAGE(16)); /* image */
        PLAIN(BufferView, BUFFER_VIEW, .buffer = buffer, .format = format, .range = KIB); /* buffer_view */
        PLAIN(ImageView, IMAGE_VIEW, .image = image, .viewType = 1, .format = format, .subresourceRange = all); /* image_view */
        PLAIN(Sampler, SAMPLER); /* sampler */
        PLAIN(DescriptorPool, DESCRIPTOR_POOL, .maxSets = 1, .poolSizeCount = 1, .pPoolSizes = &sizes); /* descriptor_pool */
        PLAIN(CommandPool, COMMAND_POOL); /* command_pool */
        PLAIN(QueryPool, QUERY_POOL, .queryCount = 1); /* query_pool */
        PLAIN(Fence, FENCE); /* fence */
        PLAIN(Semaphore, SEMAPHORE); /* semaphore */
        PLAIN(Event, EVENT); /* event */
        must(vk.CreateComputePipelines(device, NULL, 1, pipeline_info, NULL, &pipeline)); /* pipeline */
        ONE_OF(Pipeline, pipeline);
    }
    DESTROY(PipelineLayout, layout);
    DESTROY(ShaderModule, shader);
    DESTROY(Image, image);
    DESTROY(Buffer, buffer);
    FREE(memory);
}

#define CASE(name) {#name, name}
static const struct {
    const char *name;
    void (*run)(void);
} cases[] = {
    CASE(identity), CASE(families), CASE(one_buffer), CASE(heaps), CASE(blocks), CASE(blocks_and_buffers),
    CASE(emptied_blocks), CASE(inside), CASE(outliving), CASE(left_at_the_end), CASE(scripted), CASE(fragments),
    CASE(until_full), CASE(retries), CASE(freed_twice), CASE(destroyed_twice), CASE(never_allocated),
    CASE(too_many), CASE(threads), CASE(reopened), CASE(falls_back), CASE(waits), CASE(objects),
    CASE(service), CASE(never_frees), CASE(fails_late),
};
// clang-format on

int main(int argc, char **argv)
{
    fixed = argc > 2;
    open_instance();
    for (size_t i = 0; argc > 1 && i < sizeof cases / sizeof *cases; i++) {
        if (strcmp(argv[1], cases[i].name) != 0)
            continue;
        open_device();
        cases[i].run();
        vk.DestroyDevice(device, NULL);
    }
    vk.DestroyInstance(instance, NULL);
    return 0;
}
