/* These tables are a copy of what was released, and must not follow those of known/ownership.c. */
#include "symbols/first_release.h"

#include "symbols/names.h"

#define PACKAGES "/site-packages/|/dist-packages/"

static const char library_python[] = PACKAGES "|/lib/python3|/lib64/python3|^<frozen ";

static const char library_java[] =
    "^java.|^javax.|^jdk.|^sun.|^com.sun.|^kotlin.|^scala.|^org.lwjgl.|^org.jocl.|^jcuda.|"
    "^com.jogamp.|^com.aparapi.|^org.bytedeco.|^org.nd4j.|^org.deeplearning4j.|^ai.djl.|"
    "^jnr.|^com.kenai.jffi.|^uk.ac.manchester.tornado.|$Proxy|$$Lambda";

static const char library_module[] =
    PACKAGES "|^/usr/lib|^/lib|^/usr/local/cuda|^/opt/cuda|^/opt/rocm|^/opt/intel|^/opt/nvidia|^/nix/store/|/"
             "lib-dynload/|"
             "/libc.so|/ld-linux|/libstdc++|/libgomp|/libffi|/libpython|/bin/python|/libjvm.|/libjli.|/"
             "libjava.|/bin/java|"
             "/libjnidispatch|/JNA/temp/|/jna|/liblwjgl|/libJOCL|/libOpenCL|/libcuda.|/libcudart|/libcublas|/"
             "libcudnn|/libcufft|"
             "/libcusparse|/libcusolver|/libcurand|/libnccl|/libtorch|/libc10|/libaf|/libopencv|linux-vdso";

static const char library_source[] =
    "^/usr/include/|^/usr/lib/gcc/|/include/c++/|^/usr/local/cuda|/include/CL/|/thrust/|/cccl/|"
    "/cuda_runtime.h|^/rustc/|/.cargo/registry/";

/* What a static CUDA runtime and the C start-up code put into the program itself. */
static bool is_linked_in(const struct symbol *symbol)
{
    const char *function = symbol->function;

    return function &&
           (strcmp(function, "_start") == 0 ||
            mentions(function, "^libcudart_static|^__cudart|^cudart::|^__libc_") ||
            (g_str_has_prefix(function, "cuda") && g_ascii_isupper(function[4]) && !symbol->file) ||
            mentions(function, "^std::|^void std::|^__gnu_cxx::"));
}

static bool was_users_own(const struct symbol *symbol, bool in_program)
{
    if (symbol->language == LANGUAGE_PYTHON)
        return !mentions(symbol->path, library_python);
    if (symbol->language == LANGUAGE_JAVA)
        return !mentions(symbol->function, library_java) &&
               (symbol->line || !symbol->file); /* not a native method */
    if (!symbol->module)
        return symbol->function != NULL;
    if (mentions(symbol->path, library_source) || is_linked_in(symbol))
        return false;
    return in_program ? !mentions(symbol->module, "/bin/python|/bin/java")
                      : !mentions(symbol->module, library_module);
}

GArray *first_release_frames(struct symbols *symbols, uint32_t stack_id)
{
    const struct stack *stack = job_stack(symbols_job(symbols), stack_id);
    GArray *frames = g_array_new(false, false, sizeof(struct symbol));

    for (const struct frame *frame = stack->frames; frame < stack->frames + stack->count; frame++) {
        FOR_EACH_VALUE (const struct symbol, symbol, symbols_at(symbols, frame)) {
            struct symbol former = *symbol;
            former.function = former_name(symbol->function) ?: symbol->function;
            former.is_user = was_users_own(&former, frame->place && frame->place->is_program);
            g_array_append_val(frames, former);
            /* That release recorded no frames of a goroutine. */
            if (g_strcmp0(symbol->function, GO_CALLS_C) == 0)
                return frames;
        }
    }
    return frames;
}
