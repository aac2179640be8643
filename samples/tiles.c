/* A map viewer on Vulkan that streams tiles into one large block, and never gives a tile's place back. The
 * driver sees one allocation and one free. Built with FIXED, it drops each tile once it has been shown. */
#include "vulkan_setup.h"

enum {
    TILES = 100,
    PLACES = 128,
};

static VkDeviceMemory arena;
static unsigned places_taken;

static VkBuffer stream_tile(uint32_t number)
{
    VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                               .size = MIB,
                               .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer tile;

    check(vkCreateBuffer(device, &info, NULL, &tile), "making a tile");
    check(vkBindBufferMemory(device, tile, arena, places_taken++ * MIB), "placing a tile"); /* the fault */
    fill(tile, number);
    return tile;
}

int main(void)
{
    open_device();
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .allocationSize = PLACES * MIB,
                                 .memoryTypeIndex = local_memory_type()};
    check(vkAllocateMemory(device, &info, NULL, &arena), "allocating the arena");
    for (uint32_t number = 0; number < TILES; number++) {
        __attribute__((unused)) VkBuffer tile = stream_tile(number);
#ifdef FIXED
        vkDestroyBuffer(device, tile, NULL);
        places_taken--;
#endif
    }
    printf("showed %d tiles\n", TILES);
    vkFreeMemory(device, arena, NULL);
    close_device();
    return 0;
}
