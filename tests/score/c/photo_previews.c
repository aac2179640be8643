/* A photo editor renders its preview through a chain of filters, and caches each filter's output. A slider
 * that moves again aborts the render. The fault's aborted blend returns without releasing its mask. */
#include "../support/opencl_program.h"

enum {
    FILTERS = 9
};

static cl_mem cached[FILTERS];
static size_t width, height;

static cl_mem new_image(cl_channel_order order)
{
    cl_image_format format = {order, CL_FLOAT};
    cl_image_desc shape = {.image_type = CL_MEM_OBJECT_IMAGE2D, .image_width = width, .image_height = height};
    cl_int status;
    cl_mem image = TRY(clCreateImage(context, CL_MEM_READ_WRITE, &format, &shape, NULL, &status));

    check(status, "clCreateImage");
    return image;
}

static void invalidate_from(int filter)
{
    for (; filter < FILTERS; filter++) {
        if (cached[filter])
            CHECK(clReleaseMemObject(cached[filter]));
        cached[filter] = NULL;
    }
}

static bool blend(void)
{
    cl_mem mask = new_image(CL_R); /* blamed */
    bool is_aborted = score_one_in(5);

    CHECK(clFinish(queue));
    if (is_aborted && score_faulty()) {
        score_fault_shown();
        return false;
    }
    CHECK(clReleaseMemObject(mask));
    return !is_aborted;
}

static void render(void)
{
    for (int filter = 0; filter < FILTERS; filter++) {
        if (cached[filter])
            continue;
        cl_mem output = new_image(CL_RGBA);

        if (filter % 3 == 2 && !blend()) {
            CHECK(clReleaseMemObject(output));
            return;
        }
        cached[filter] = output;
    }
}

int main(void)
{
    open_device();
    for (int photos = score_between(6, 12); photos > 0; photos--) {
        width = score_one_in(3) ? 480 : 1080;
        height = 720;
        render();
        for (int edits = score_between(5, 25); edits > 0; edits--) {
            invalidate_from(score_between(1, FILTERS - 1));
            render();
        }
        invalidate_from(0);
    }
    close_device();
    return 0;
}
