/* lookup.c: what cuGetProcAddress answers for a call that the simulator does not have. */
#include "../stub.h"

#include <string.h>

void *look_up_beyond_simulator(const char *name)
{
    for (const struct newest_form *form = newest_forms; form->name; form++)
        if (strcmp(form->name, name) == 0)
            return form->function;
    return NULL;
}
