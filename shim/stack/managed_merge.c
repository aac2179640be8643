/* Puts Python and Java frames in their places among the native ones. */
#include "record/settings.h"
#include "stack/managed.h"
#include "stack/python.h"

struct merge {
    const struct walk *walk;
    const struct interpreter *interpreter; /* NULL without Python frames */
    size_t activations_passed;
    size_t python_count, next_python;
    struct python_frame python[STACK_MAX_FRAMES + 1];
    size_t count;
    bool cut;
    struct frame frames[STACK_MAX_FRAMES];
};

static void add(struct merge *merge, struct frame frame)
{
    if (merge->count < settings()->depth)
        merge->frames[merge->count++] = frame;
    else
        merge->cut = true;
}

/* Adds the Python frames that the evaluator's calls up to this one run. */
static void add_python_through(struct merge *merge, size_t activation)
{
    for (; merge->next_python < merge->python_count &&
           merge->python[merge->next_python].activation <= activation;
         merge->next_python++)
        add(merge, merge->python[merge->next_python].frame);
    merge->activations_passed = activation + 1;
}

/* Where the stack shows which native frame holds an activation, that decides: the compiler moves the
 * evaluator's rare paths outside its symbol. Otherwise the calls of the evaluator are counted. */
static void add_python_run_by(struct merge *merge, size_t index)
{
    uintptr_t end = merge->walk->ends[index];

    if (merge->next_python == merge->python_count)
        return;
    const struct python_frame *next = &merge->python[merge->next_python];
    if (end && next->anchor > merge->walk->frame) {
        if (next->anchor < end)
            add_python_through(merge, next->activation);
    } else if (merge->interpreter &&
               range_holds(merge->interpreter->evaluator, merge->walk->addresses[index])) {
        add_python_through(merge, merge->activations_passed);
    }
}

/* No Python frame belongs beyond the interpreter's outermost native one, if the walk got that far. */
static size_t last_place_for_python(const struct merge *merge)
{
    const struct walk *walk = merge->walk;

    if (!merge->interpreter || !python_walk_is_whole(merge->interpreter, walk))
        return SIZE_MAX;
    for (size_t i = walk->count; i--;)
        if (range_holds(merge->interpreter->object, walk->addresses[i]))
            return i;
    return SIZE_MAX;
}

uint32_t managed_define_stack(struct recorder *recorder, const struct walk *walk, const struct frame *frames,
                              const struct managed_stack *managed)
{
    struct merge merge = {.walk = walk, .cut = walk->cut || managed->java_cut};

    if (managed->interpreter)
        merge.python_count =
            python_define_frames(recorder, managed->interpreter, merge.python, settings()->depth + 1);
    if (!walk->count || (!merge.python_count && !managed->java_count))
        return 0;
    merge.interpreter = merge.python_count ? managed->interpreter : NULL;
    size_t last_place = last_place_for_python(&merge);
    for (size_t i = 0; i < walk->count; i++) {
        /* The JVM's generated code is what the Java frames stand for. It moves when a method is compiled. */
        if (!frames[i].place && managed->java_count)
            break;
        add_python_run_by(&merge, i);
        if (i == last_place)
            add_python_through(&merge, SIZE_MAX);
        if (!merge.interpreter || !python_folds(merge.interpreter, walk->addresses[i]))
            add(&merge, frames[i]);
    }
    /* What lies beyond the end of the walk. */
    for (size_t i = 0; i < managed->java_count; i++)
        add(&merge, managed->java_frames[i]);
    add_python_through(&merge, SIZE_MAX);
    return define_stack(recorder, merge.frames, merge.count, merge.cut);
}
