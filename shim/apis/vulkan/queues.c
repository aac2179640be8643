/* The calls that show a program at work. */
#include "apis/vulkan/vulkan.h"

enum {
    /* A submission does not say what it holds. This many after an allocation may only fill the new memory. */
    MOST_UPLOADS = 4,
};

static __thread unsigned uploads;

void vulkan_expect_uploads(void)
{
    uploads = 0;
    this_thread.launches = 0;
}

/* Some drivers only find out now that the memory which the commands use does not fit on the card. */
static void record_failure(struct call *call, vulkan_handle queue, int result)
{
    call_created(call, &(struct event){.kind = KIND_VULKAN_MEMORY,
                                       .heap = vulkan_queue_id(queue),
                                       .result = result,
                                       .flags = EVENT_OUT_OF_MEMORY | EVENT_LATE});
    this_thread.enqueue_failed = true;
}

static void record_work(struct call *call)
{
    /* The first submission to succeed after a failure shows that the thread has recovered. */
    if (this_thread.enqueue_failed)
        call_record(call, &(struct event){.operation = OPERATION_HEARTBEAT, .flags = EVENT_LATE});
    this_thread.enqueue_failed = false;
    if (uploads < MOST_UPLOADS)
        uploads++;
    else
        call_launched(call);
    call_heartbeat(call);
}

int vulkan_submit(struct call *call, vulkan_handle queue, uint32_t count, const void *batches,
                  vulkan_handle fence)
{
    int result = FORWARD_UNTIMED(call, queue, count, batches, fence);

    call->started = call->ended = clock_now();
    if (vulkan_is_out_of_memory(result))
        record_failure(call, queue, result);
    else if (!result)
        record_work(call);
    return result;
}

int vulkan_present(struct call *call, vulkan_handle queue, const void *request)
{
    int result = FORWARD_UNTIMED(call, queue, request);

    if (result >= 0 && !settings()->ignores_pools)
        call_record(call, &(struct event){.operation = OPERATION_STEP});
    return result;
}
