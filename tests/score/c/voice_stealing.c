/* A synthesizer on OpenCL gives each sounding note a delay line, and steals the oldest voice when all are
 * busy. The fault loses the delay line of a stolen voice. */
// clang-format off
#include "../support/opencl_program.h"

#define MOST_VOICES 32

struct voice {
    cl_mem delay;
    int began, ends;
};

static void note_on(struct voice *voices, int count, int now)
{
    struct voice *voice = voices;
    size_t bytes = 1024 * score_between(16, 256);
    cl_int status;

    for (int i = 1; i < count && voice->delay; i++)
        if (!voices[i].delay || voices[i].began < voice->began)
            voice = &voices[i];
    if (voice->delay && score_faulty())
        score_fault_shown();
    else if (voice->delay)
        CHECK(clReleaseMemObject(voice->delay));
    voice->delay = TRY(clCreateBuffer(context, CL_MEM_READ_WRITE, bytes, NULL, &status)); /* blamed */
    check(status, "clCreateBuffer");
    voice->began = now;
    voice->ends = now + score_between(4, 3 * count);
}

static void work(int worker)
{
    struct voice voices[MOST_VOICES] = {0};
    int count = 8 * score_between(1, 4), blocks = score_between(500, 1200);
    cl_int status;
    cl_mem mix = TRY(clCreateBuffer(context, CL_MEM_WRITE_ONLY, 16 * KIB, NULL, &status));

    check(status, "clCreateBuffer");
    for (int now = 0; now <= blocks; now++) {
        if (now < blocks && score_one_in(4))
            for (int notes = score_between(1, 4); notes > 0; notes--)
                note_on(voices, count, now);
        for (int i = 0; i < count; i++)
            if (voices[i].delay && (voices[i].ends <= now || now == blocks)) {
                CHECK(clReleaseMemObject(voices[i].delay));
                voices[i].delay = NULL;
            }
    }
    CHECK(clReleaseMemObject(mix));
}

int main(void)
{
    open_device();
    score_on_threads(work);
    close_device();
    return 0;
}
