#include "record/part.h"

#include "record/recorder.h"

static void start_once(struct part *part, struct recorder *recorder, bool (*start)(void))
{
    pthread_mutex_lock(&recorder->parts_lock);
    if (!part_belongs_to(part, recorder) && (!start || start())) {
        part->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
        __atomic_store_n(&part->owner, recorder, __ATOMIC_RELEASE);
    }
    pthread_mutex_unlock(&recorder->parts_lock);
}

bool part_lock(struct part *part, struct recorder *recorder, bool (*start)(void))
{
    if (!part_belongs_to(part, recorder))
        start_once(part, recorder, start);
    if (!part_belongs_to(part, recorder))
        return false;
    pthread_mutex_lock(&part->lock);
    return true;
}

void part_unlock(struct part *part)
{
    pthread_mutex_unlock(&part->lock);
}
