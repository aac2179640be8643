// Workers take tasks from one queue, and each keeps a workspace until its thread ends. The fault is that one
// sort of task never deletes its result.
#include "../support/device_buffer.h"

#include <deque>
#include <functional>
#include <memory>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static std::deque<std::function<void()>> tasks;

static void need_workspace(size_t bytes)
{
    static thread_local std::unique_ptr<DeviceBuffer> workspace;

    if (!workspace || workspace->bytes < bytes)
        workspace = std::make_unique<DeviceBuffer>(bytes);
}

static void resize_image()
{
    need_workspace(score_between(1, 32) * MIB);
    DeviceBuffer image(score_between(1, 8) * MIB);
}

static void embed_image()
{
    need_workspace(score_between(16, 64) * MIB);
    auto *embedding = new DeviceBuffer(512 * KIB); // blamed
    if (score_faulty())
        score_fault_shown();
    else
        delete embedding;
}

static void work(int worker)
{
    for (;;) {
        std::function<void()> task;

        score_lock(&lock);
        if (!tasks.empty()) {
            task = std::move(tasks.front());
            tasks.pop_front();
        }
        pthread_mutex_unlock(&lock);
        if (!task)
            return;
        task();
    }
}

int main()
{
    for (int count = score_between(150, 400) * score_threads(); count > 0; count--)
        tasks.emplace_back(score_one_in(3) ? embed_image : resize_image);
    score_on_threads(work);
    return 0;
}
