#include "known/vulkan_libraries.h"

/* `files` are those of a source or a module, and either may be NULL. */
static const struct {
    const char *functions, *files, *advice;
} libraries[] = {
    {"^vmaCreateBuffer", NULL,
     "Give each back with vmaDestroyBuffer once it is no longer needed, or reuse one"},
    {"^vmaCreateImage", NULL,
     "Give each back with vmaDestroyImage once it is no longer needed, or reuse one"},
    {"^vmaCreatePool", NULL, "Destroy each pool with vmaDestroyPool"},
    {"^vmaAllocateMemory", NULL,
     "Give each back with vmaFreeMemory once it is no longer needed, or reuse one"},
    {"^vmaBind", NULL, "Destroy each buffer or image, and give its allocation back with vmaFreeMemory"},
    {NULL, "/wgpu/backends/",
     "Look for the list, dict or cache that keeps each wgpu object, and drop it; a buffer's or a texture's "
     "destroy() frees its memory at once"},
    {"^wgpuDeviceCreate", "/libwgpu_native",
     "Release each with its own function, such as wgpuBufferRelease or wgpuTextureRelease"},
    {NULL, "/ncnn/ncnn.",
     "Keep one ncnn.Net and reuse it, or call clear() on each and drop the references to it"},
    {"^ncnn::", "/libncnn",
     "Destroy each ncnn::Net and release each VkMat, and hand every allocator back with "
     "reclaim_blob_allocator or reclaim_staging_allocator"},
    {NULL, "/taichi/",
     "Drop the references that keep each ndarray, and make each field only once, since fields live until "
     "ti.reset()"},
    {"^ggml_backend_", "/libggml|/libllama",
     "Free each context with llama_free and each model with llama_model_free, or a bare ggml buffer with "
     "ggml_backend_buffer_free"},
    {NULL, "/moderngl/", "Call release() on each ModernGL object, or set the context's gc_mode to \"auto\""},
    {NULL, OPENGL_DRIVERS, "Delete each OpenGL object, as with glDeleteTextures or glDeleteBuffers"},
};

/* A library may be built on another, so the outermost counts, and a function only if the user called it. */
const char *how_vulkan_library_frees(const GArray *frames)
{
    guint user = first_user_frame(frames);

    for (guint i = user; i--;) {
        const struct symbol *symbol = frame_at(frames, i);
        for (size_t row = 0; row < G_N_ELEMENTS(libraries); row++)
            if ((i + 1 == user && mentions(symbol->function, libraries[row].functions)) ||
                mentions(symbol->path, libraries[row].files) ||
                mentions(symbol->module, libraries[row].files))
                return libraries[row].advice;
    }
    return NULL;
}
