#include "known/queues.h"

/* The first row that fits counts. `files` are those of a source or a module in the stack. */
static const struct {
    const char *files, *wait;
} library_waits[] = {
    {"/pyopencl/", "queue.finish()"},
    {"libafopencl", "af::sync()"},
    {"/cv2", "cv2.ocl.finish()"},
    {"libopencv_", "cv::ocl::finish()"},
    {"/boost/compute/|/opencl.hpp|/cl2.hpp", "queue.finish()"},
    {"/viennacl/", "viennacl::backend::finish()"},
};

const char *how_to_wait(const char *api, const GArray *frames)
{
    for (size_t row = 0; row < G_N_ELEMENTS(library_waits); row++)
        FOR_EACH_VALUE (const struct symbol, symbol, frames)
            if (mentions(symbol->path, library_waits[row].files) ||
                mentions(symbol->module, library_waits[row].files))
                return library_waits[row].wait;
    return strcmp(api, "OpenCL") == 0 ? "clFinish" : "the API's call for that";
}
