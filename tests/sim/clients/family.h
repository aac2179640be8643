/* family.h: the frame that the driver and runtime clients share.
 *
 * A family is a short scenario around one kind of memory. It frees everything, unless `leaking` is set. */
#ifndef FAMILY_H
#define FAMILY_H

#include <stdbool.h>
#include <stddef.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

struct amount {
    size_t count, bytes;
};

struct family {
    const char *name;
    void (*run)(void);
    /* What `leak` mode leaves behind, worked out from the scenario and not from the driver. */
    struct amount live, reclaimed;
    /* Misbehaves on purpose or takes long, so `all` and `--list` leave it out. */
    bool is_special;
};

extern bool leaking;

/* Ends the program unless a call returned what it should: a tracer must not change any result. */
void expect_result(int result, int expected, const char *call, const char *file, int line);
#define EXPECT(call, expected) expect_result(call, expected, #call, __FILE__, __LINE__)
#define CHECK(call) EXPECT(call, 0)
#define CHECK_UNLESS_LEAKING(call) (leaking ? (void)0 : CHECK(call))

/* Runs the command line. `families` ends with an empty row; `set_up` gets the route, or NULL if none was
 * given. */
int family_main(int argc, char **argv, const struct family *families, bool (*set_up)(const char *route));

#endif
