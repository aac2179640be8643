#include "known/ownership.h"

#include "known/python_code.h"
#include "known/vulkan_libraries.h"

#define PACKAGES "/site-packages/|/dist-packages/"

static const char library_java[] =
    "^java.|^javax.|^jdk.|^sun.|^com.sun.|^kotlin.|^scala.|^org.lwjgl.|^org.jocl.|^jcuda.|"
    "^com.jogamp.|^com.aparapi.|^org.bytedeco.|^org.nd4j.|^org.deeplearning4j.|^ai.djl.|"
    "^jnr.|^com.kenai.jffi.|^uk.ac.manchester.tornado.|$Proxy|$$Lambda";

static const char library_module[] = PACKAGES
    "|^/usr/lib|^/lib|^/usr/local/cuda|^/opt/cuda|^/opt/rocm|^/opt/intel|^/opt/nvidia|^/nix/store/|/"
    "lib-dynload/|"
    "/libc.so|/ld-linux|/libstdc++|/libgomp|/libffi|/libpython|/bin/python|/libjvm.|/libjli.|/"
    "libjava.|/bin/java|"
    "/libjnidispatch|/JNA/temp/|/jna|/liblwjgl|/libJOCL|/libOpenCL|/libcuda.|/libcudart|/libcublas|/"
    "libcudnn|/libcufft|"
    "/libamdhip64|/libhipblas|/librocblas|/libMIOpen|/librccl|/libhipfft|/librocfft|/libhiprand|/librocrand|"
    "/libhipsolver|/librocsolver|/libhipsparse|/librocsparse|"
    "/libcusparse|/libcusolver|/libcurand|/libnccl|/libtorch|/libc10|/libaf|/libopencv|/libvulkan|/"
    "libVkLayer|/libwgpu_native|/libncnn|/libggml|/libllama|linux-vdso|" OPENGL_DRIVERS;

static const char library_source[] =
    "^/usr/include/|^/usr/lib/gcc/|/include/c++/|^/usr/local/cuda|/include/CL/|/thrust/|/cccl/|"
    "^/opt/rocm|/include/hip/|/rocprim/|/hipcub/|"
    "/vk_mem_alloc.h|/vulkan/vulkan_|/vulkan/vulkan.hpp|"
    "/cuda_runtime.h|^/rustc/|/.cargo/registry/";

/* What a static CUDA runtime and the C start-up code put into the program itself. */
static bool is_linked_in(const struct symbol *symbol)
{
    const char *function = symbol->function;

    return function &&
           (strcmp(function, "_start") == 0 ||
            mentions(function, "^libcudart_static|^__cudart|^cudart::|^__libc_") ||
            (!symbol->file && mentions(function, "^VmaAllocator_T::|^VmaBlockVector::|^VmaDeviceMemoryBlock::"
                                                 "|^vmaCreate|^vmaAllocate|^vmaBind|^vmaDestroy|^vmaFree")) ||
            (g_str_has_prefix(function, "cuda") && g_ascii_isupper(function[4]) && !symbol->file) ||
            mentions(function, "^std::|^void std::|^__gnu_cxx::"));
}

/* Go links its runtime, the glue that cgo writes and every package into the program. */
static bool is_go_library(const struct symbol *symbol)
{
    static const char functions[] = "^runtime.|^runtime/|^testing.|^reflect.|^sync.|^syscall.|^net/"
                                    "http.|^_cgo_|^_cgoexp_|^x_cgo_|^crosscall|"
                                    "._Cfunc_|._C2func_|._cgo_|._cgoexp_";
    static const char sources[] =
        "cgo-gcc-prolog|_cgo_gotypes.go|_cgo_export.c|/runtime/cgo/|/pkg/mod/|^/usr/local/go/src/|"
        "^/usr/lib/go-|^/usr/lib/golang/|^/usr/share/go-|^/usr/share/gocode/";

    return mentions(symbol->function, functions) || mentions(symbol->path, sources);
}

/* torch.compile names each file by a hash, and puts it in a folder that is named by the first two digits. The
 * folder above that is the user's to choose. */
static bool is_written_by_torch_compile(const char *path)
{
    enum {
        HASH_DIGITS = 51
    };
    const char *name = path ? strrchr(path, '/') : NULL;

    return name && name - path >= 2 && strlen(name) == strlen("/c.py") + HASH_DIGITS &&
           g_str_has_prefix(name, "/c") && strncmp(name - 2, name + 2, 2) == 0;
}

/* PyTorch Geometric writes code to temporary files too, and transformers downloads some. */
static bool is_written_by_library(const char *path)
{
    return is_written_by_torch_compile(path) || mentions(path, "/torch_geometric.nn.|/transformers_modules/");
}

bool is_users_own(const struct symbol *symbol, bool in_program)
{
    if (symbol->language == LANGUAGE_PYTHON)
        return !mentions(symbol->path, PACKAGES) && !is_written_by_library(symbol->path) &&
               !is_generated_python(symbol->path) && !is_in_python_library(symbol->path);
    if (symbol->language == LANGUAGE_JAVA)
        return !mentions(symbol->function, library_java) &&
               (symbol->line || !symbol->file); /* not a native method */
    if (!symbol->module)
        return symbol->function != NULL;
    if (mentions(symbol->path, library_source) || is_linked_in(symbol) || is_go_library(symbol))
        return false;
    return in_program ? !mentions(symbol->module, "/bin/python|/bin/java")
                      : !mentions(symbol->module, library_module);
}
