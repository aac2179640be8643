/* The loop that the benchmark of unusual places runs in each of them. */
#ifndef BENCH_PAIRS_H
#define BENCH_PAIRS_H

#include <stdint.h>

/* Allocates and frees `pairs` times from `stacks` different stacks, and returns the CPU time of one pair. */
double nanoseconds_a_pair(long pairs, unsigned stacks);

#endif
