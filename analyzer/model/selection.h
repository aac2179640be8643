/* --pid, --device, --from, --to and --at. */
#ifndef ANALYZER_SELECTION_H
#define ANALYZER_SELECTION_H

#include "read/job.h"

/* Which blocks count. Those left out are still followed, so that their frees make sense. */
struct selection {
    uint32_t pid;
    const char *device;
    const char *from, *to, *at; /* seconds, or a mark's name */
};

/* Tells the job which process is wanted, and each process when its window opens and closes and where its
 * events stop. Marks cost one reading of the traces, however many are named. False, with job->error set, if
 * the selection names what the job does not have. */
bool selection_resolve(const struct selection *selection, struct job *job);

#endif
