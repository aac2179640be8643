/* Words for the kinds of handle. */
#ifndef ANALYZER_RESOURCES_H
#define ANALYZER_RESOURCES_H

#include "gputrace/format.h"

static inline const char *free_function_of(unsigned kind)
{
#define FREE_FUNCTION(name, function, ...) function,
    static const char *const functions[] = {"its free function",
                                            RESOURCE_KINDS(FREE_FUNCTION, FREE_FUNCTION)};
    return functions[kind < KIND_COUNT ? kind : KIND_NONE];
}

static inline const char *noun_of(unsigned kind)
{
#define BLOCK_NOUN(name, function) "block",
#define OBJECT_NOUN(name, function, noun) noun,
    static const char *const nouns[] = {"block", RESOURCE_KINDS(BLOCK_NOUN, OBJECT_NOUN)};
    return nouns[kind < KIND_COUNT ? kind : KIND_NONE];
}

#endif
