/* A plugin whose constructor and destructor, which run with the loader's lock held, each wait for a thread
 * that calls the driver. */
#include "blocks.h"

static void *allocate(void *unused)
{
    ALLOCATE(1000); /* on the plugin's thread */
    return unused;
}

__attribute__((constructor, destructor)) static void wait_for_a_thread(void)
{
    run_threads(1, allocate);
}
