#include "record/run.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "record/clock.h"
#include "record/side_stack.h"

void run_begin(struct run *run)
{
    run->began = clock_read(CLOCK_REALTIME);
    char *folder = run->variable + sprintf(run->variable, RUN_VARIABLE "=%" PRIu64 ":", run->began);
    run->folder = getcwd(folder, PATH_MAX) ? folder : memcpy(folder, ".", sizeof ".");
}

static bool join_run(struct run *run)
{
    const char *value = secure_getenv(RUN_VARIABLE);
    char *end;

    if (!value)
        return false;
    run->began = strtoull(value, &end, 10);
    if (*end != ':' || strlen(end) >= PATH_MAX)
        return false;
    run->folder = memcpy(run->variable, end + 1, strlen(end));
    return true;
}

/* Not setenv: it calls malloc, and shells replace it with one that does not work before their main. */
void export_variable(char *variable)
{
    size_t count = 0;

    while (environ && environ[count])
        count++;
    char **extended = map_pages((count + 2) * sizeof *extended);
    if (!extended)
        return;
    for (size_t i = 0; i < count; i++)
        extended[i] = environ[i];
    extended[count] = variable;
    environ = extended;
}

const struct run *current_run(void)
{
    static struct run run;

    if (!run.folder && !join_run(&run)) {
        run_begin(&run);
        export_variable(run.variable);
    }
    return &run;
}
