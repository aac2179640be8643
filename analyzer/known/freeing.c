#include "known/freeing.h"

#include "known/apis.h"
#include "known/libraries.h"
#include "known/python_code.h"
#include "known/vulkan_libraries.h"
#include "known/words.h"

/* These only pass a call on, and leave the freeing to their caller. */
static const char thin_modules[] =
    "/libffi|/_ctypes|/_cffi_backend|/cuda/bindings/|/cupy_backends/cuda/api/|/libpython|/bin/python|/"
    "libc.so|/libcuda.|/libcudart|"
    "/libamdhip64|/rocm/bindings/|/hip/hip.|/hip/chip.|"
    "/libvulkan.|/libvulkan-|/libOpenCL|/libjnidispatch|/JNA/temp/|/jna|/liblwjgl|/libJOCL|/libJCuda|/"
    "libjvm.";
static const char thin_python[] = "/ctypes/|/cffi/|/vulkan/_vulkan.py";
static const char thin_java[] =
    "^java.|^jdk.|^sun.|^com.sun.jna.|^org.lwjgl.|^org.jocl.|^jcuda.|^jnr.|^com.kenai.jffi.|$Proxy|$$Lambda";

static bool is_thin(const struct symbol *symbol)
{
    switch (symbol->language) {
    case LANGUAGE_PYTHON:
        return mentions(symbol->path, thin_python) || is_generated_python(symbol->path);
    case LANGUAGE_JAVA:
        /* A native method has no line. */
        return mentions(symbol->function, thin_java) || !symbol->line;
    default:
        return !symbol->module || mentions(symbol->module, thin_modules);
    }
}

/* Returns the innermost frame that does more than pass the call on, or NULL. */
static const struct symbol *owner_of(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->is_user || !is_thin(symbol))
            return symbol;
    return NULL;
}

bool is_made_by_library(const GArray *frames)
{
    const struct symbol *owner = owner_of(frames);

    return owner && !owner->is_user;
}

bool user_can_free(const GArray *frames)
{
    return !has_managed_frames(frames) || !is_made_by_library(frames);
}

bool is_in_constructor(const GArray *frames)
{
    return frames->len && name_is_of_initializer(frame_at(frames, first_user_frame(frames))->function);
}

bool is_object_of_python_worker(const GArray *frames)
{
    FOR_EACH_VALUE (const struct symbol, symbol, frames)
        if (symbol->language == LANGUAGE_PYTHON && mentions(symbol->path, "/multiprocessing/"))
            return is_in_constructor(frames);
    return false;
}

/* Wrappers whose objects free their block when they are destroyed. */
static const char owning_classes[] =
    "boost::compute::|^cl::|vk::raii::|thrust::|viennacl::|^af::|^cv::|rmm::|^at::|^vex::|^arrayfire::";

bool is_called_by_wrapper(const GArray *frames)
{
    guint user = first_user_frame(frames);

    for (guint i = 0; i < user; i++)
        if (mentions(frame_at(frames, i)->function, owning_classes))
            return true;
    return !user_can_free(frames);
}

/* Returns the index of the user's C++ constructor that allocates, by itself or through functions that are
 * named for allocating. Returns frames->len if there is none. */
static guint find_constructor(const GArray *frames)
{
    static const char *const allocating[] = {"alloc", "reserve", "resize", NULL};
    static const char *const making[] = {"new", NULL};

    for (guint i = first_user_frame(frames); i < frames->len; i++) {
        const struct symbol *symbol = frame_at(frames, i);
        g_autofree char *class_name = constructed_class(symbol->function);
        if (symbol->is_user && class_name)
            return i;
        if (!name_contains(symbol->function, allocating) && !name_has_word(symbol->function, making))
            break;
    }
    return frames->len;
}

/* Whether the standard library called the constructor, directly or through those of the user's other
 * classes. */
static bool is_made_for_an_owner(const GArray *frames, guint constructor)
{
    for (guint i = constructor + 1; i < frames->len; i++) {
        const struct symbol *symbol = frame_at(frames, i);
        g_autofree char *outer_class = constructed_class(symbol->function);
        if (symbol->is_user && !outer_class)
            break;
        if (!symbol->is_user && mentions(symbol->function, "std::"))
            return true;
    }
    return false;
}

/* A stack cannot tell a member from an object that the outer constructor made with `new`. */
static char *how_to_end_object(const GArray *frames, guint constructor)
{
    static const char by_owner[] =
        "erase each object from the container that keeps it, or reset the smart "
        "pointer that does. A unique_ptr's release() does not free, and shared_ptrs "
        "that form a cycle never do";

    if (!is_made_for_an_owner(frames, constructor))
        return g_strdup("delete each object that new made, or erase it from the container that keeps it");
    const struct symbol *caller = frame_at(frames, constructor + 1);
    if (!caller->is_user)
        return g_strdup(by_owner);
    g_autofree char *outer_class = constructed_class(caller->function);
    return g_strdup_printf("and %s makes it with new, then ~%s must delete it. Otherwise %s", outer_class,
                           outer_class, by_owner);
}

/* A free beside the destructor's would be a second one. The trace cannot show that the destructor has one. */
static char *how_to_destroy(const GArray *frames, guint constructor, const char *free_function)
{
    g_autofree char *class_name = constructed_class(frame_at(frames, constructor)->function);
    g_autofree char *ending = how_to_end_object(frames, constructor);

    return g_strdup_printf(
        "Each belongs to an object of class %s, whose destructor should call %s. If it does, %s. An "
        "assignment operator must free what it overwrites, too, and a base class needs a virtual destructor",
        class_name, free_function, ending);
}

static bool is_users_source(const GArray *frames, const char *extension)
{
    const char *file = frames->len ? frame_at(frames, first_user_frame(frames))->file : NULL;

    return file && g_str_has_suffix(file, extension);
}

/* For a block that the user's own code asked of the driver. */
static char *how_to_call_free(const GArray *frames, enum language language, const char *free_function)
{
    guint constructor = find_constructor(frames);

    if (language == LANGUAGE_JAVA)
        return g_strdup_printf("Call %s in a finally block, or in the close() of an object that owns it",
                               free_function);
    if (is_users_source(frames, ".rs"))
        return g_strdup_printf(
            "Give each back with %s, best in the Drop of the type that owns it. If that is done "
            "already, look for the collection or the mem::forget that keeps the value",
            free_function);
    if (constructor < frames->len)
        return how_to_destroy(frames, constructor, free_function);
    return g_strdup_printf("Give each back with %s once it is no longer needed, or reuse one", free_function);
}

char *how_to_free(const GArray *frames, const char *call, const char *free_functions, bool is_wrapped)
{
    const struct set_up *set_up = set_up_in(frames);
    const char *librarys_way = how_vulkan_library_frees(frames);
    const struct symbol *owner = owner_of(frames);
    enum language language = language_of(frames);
    bool is_raw = !owner || owner->is_user;

    if (set_up)
        return g_strdup_printf("Destroy each %s with %s, or make one and reuse it", set_up->noun,
                               set_up->destroy);
    if (librarys_way)
        return g_strdup(librarys_way);
    if (language == LANGUAGE_PYTHON && (!is_raw || is_in_constructor(frames)))
        return g_strdup(
            "Look for the reference that keeps each object alive, such as a list, a dict, a cache or "
            "a reference cycle, and drop it");
    if (language == LANGUAGE_JAVA && (!is_raw || is_in_constructor(frames)))
        return g_strdup(
            "Close each object when you are done with it, as with try-with-resources, since the garbage "
            "collector does not feel GPU pressure. If a collection keeps the objects, remove them from it as "
            "well");
    bool has_owner = is_wrapped || is_called_by_wrapper(frames);
    if (is_users_source(frames, ".rs") && (has_owner || !is_raw))
        return g_strdup(
            "The value frees its memory when it is dropped: look for the collection, the Rc cycle, or the "
            "mem::forget or Box::leak that keeps it");
    if (has_owner && is_users_source(frames, ".c"))
        return g_strdup(
            "Give each back with the library's own release function, such as ArrayFire's af_release_array");
    if (has_owner)
        return g_strdup("The object frees its memory when it is destroyed: delete each one that new made, or "
                        "hold it by value or in a std::unique_ptr, and erase it from any container. If it is "
                        "a member of an object that is deleted through a base class, that base needs a "
                        "virtual destructor");
    g_autofree char *free_function = paired_free_function(free_functions, call, frames);
    return how_to_call_free(frames, language, free_function);
}
