#include "stack/exiting.h"

#include "loaded/symbols.h"
#include "record/recorder.h"
#include "record/side_stack.h"
#include "stack/unwind.h"

struct exit_search {
    uintptr_t frame;
    bool found;
};

static void search_for_exit(void *argument)
{
    struct exit_search *search = argument;
    struct walk walk;

    unwind(&walk, search->frame, STACK_MAX_FRAMES);
    for (size_t i = 0; i < walk.count && !search->found; i++) {
        const struct loaded_object *object = walk.homes[i] ? &walk.homes[i]->object : NULL;
        const ElfW(Sym) *symbol = object ? object_find(object, "exit", NULL) : NULL;
        search->found = symbol && walk.addresses[i] - (object->base + symbol->st_value) < symbol->st_size;
    }
}

static bool is_beneath_exit(void)
{
    struct exit_search search = {.frame = (uintptr_t)__builtin_frame_address(0)};

    run_on_side_stack(search_for_exit, &search);
    return search.found;
}

bool process_is_exiting(void)
{
    return recorder_heard_exit() || (!recorder_listens_for_exit() && is_beneath_exit());
}
