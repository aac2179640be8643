/* L-BFGS on OpenCL, with a bounded history and a backtracking line search. The fault loses each trial point
 * that the search rejects. */
#include "../support/opencl_program.h"

#define MOST_PAIRS 20

static cl_mem new_vector(size_t length)
{
    cl_int status;
    cl_mem vector = TRY(clCreateBuffer(context, CL_MEM_READ_WRITE, length * sizeof(float), NULL, &status));

    check(status, "clCreateBuffer");
    return vector;
}

static cl_mem search(size_t length)
{
    for (;;) {
        cl_mem trial = new_vector(length); /* blamed */

        if (!score_one_in(4))
            return trial;
        if (score_faulty())
            score_fault_shown();
        else
            CHECK(clReleaseMemObject(trial));
    }
}

static void work(int worker)
{
    size_t length = 10000 * score_between(5, 30);
    int pairs = score_between(5, MOST_PAIRS), iterations = score_between(80, 250);
    cl_mem steps[MOST_PAIRS] = {0}, changes[MOST_PAIRS] = {0};
    cl_mem point = new_vector(length);
    cl_mem gradient = new_vector(length);

    for (int i = 0; i < iterations; i++) {
        cl_mem direction = new_vector(length);
        cl_mem next = search(length);
        cl_mem next_gradient = new_vector(length);

        if (i >= pairs) {
            CHECK(clReleaseMemObject(steps[i % pairs]));
            CHECK(clReleaseMemObject(changes[i % pairs]));
        }
        steps[i % pairs] = new_vector(length);
        changes[i % pairs] = new_vector(length);
        CHECK(clReleaseMemObject(direction));
        CHECK(clReleaseMemObject(point));
        CHECK(clReleaseMemObject(gradient));
        point = next;
        gradient = next_gradient;
    }
    for (int i = 0; i < pairs; i++) {
        CHECK(clReleaseMemObject(steps[i]));
        CHECK(clReleaseMemObject(changes[i]));
    }
    CHECK(clReleaseMemObject(point));
    CHECK(clReleaseMemObject(gradient));
}

int main(void)
{
    open_device();
    score_on_threads(work);
    close_device();
    return 0;
}
