/* What is known of other people's pools and set-up. To teach gputrace another, add a row. */
#ifndef ANALYZER_LIBRARIES_H
#define ANALYZER_LIBRARIES_H

#include "known/collectors.h"

enum keeping {
    KEEPS_A_CACHE,    /* its bounded blocks are `cached` */
    KEEPS_ITS_SET_UP, /* the same, and there is nothing inside to see */
    MAY_BE_POOLED,    /* its blocks can be the user's leak, so it only adds advice */
};

/* Patterns are as mentions() takes them. */
struct library {
    const char *name;
    enum keeping keeping;
    const char *functions, *files; /* files: of a module or a source */
    const char *advice;
    /* The variable that `advice` asks for, and the value with which the library keeps no cache. */
    const char *variable, *value;
};

/* A vendor library's function that makes a handle, and the one that destroys it. */
struct set_up {
    const char *functions, *files, *noun, *destroy;
    bool is_cached_by_shape; /* a program needs one for each size, and not one for each thread and device */
};

/* Returns the handle that the stack is making, or NULL. */
const struct set_up *set_up_in(const GArray *frames);

/* Whether a library takes more for a handle that it has made before, as NCCL does at a first collective. */
bool is_later_use_of_handle(const GArray *frames);

/* Marks the frames that make a handle as not the user's own, which they seem if the library is linked in. */
void disown_set_up_frames(GArray *frames);

/* Returns the value with which the process ran, or NULL if the variable was not set or is NULL. */
const char *process_setting(const struct process *process, const char *variable);

/* Whether the process ran with the switch that turns the library's cache off. */
bool library_is_switched_off(const struct library *library, const struct process *process);

/* The first row that some frame matches, or NULL. */
const struct library *library_in(const GArray *frames);

/* Whether the stack is that of an OpenGL driver's own worker, and so has no frame of the user's. */
bool is_on_opengl_drivers_thread(const GArray *frames);

/* A library that empties its cache before every allocation while it has too many buffers or bytes. */
struct cache_limit {
    const char *library;                  /* its name */
    const char *variable, *default_value; /* of the limit on buffers */
};

/* Returns the limit that the library has, or NULL. `library` may be NULL. */
const struct cache_limit *cache_limit_of(const struct library *library);

#endif
