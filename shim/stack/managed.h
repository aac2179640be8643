#include "record/definitions.h"
#include "stack/unwind.h"
static inline unsigned managed_runtimes_in(const struct walk *w, const struct frame *f)
{
    (void)w;
    (void)f;
    return 0;
}
static inline uint32_t managed_define_stack(struct recorder *r, const struct walk *w, const struct frame *f)
{
    (void)r;
    (void)w;
    (void)f;
    return 0;
}
