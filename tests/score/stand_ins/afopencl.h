/* A stand-in for ArrayFire's OpenCL backend, which Debian 12 does not package. It has the memory manager's
 * rules and its log, obeys AF_MAX_BUFFERS and AF_MEM_DEBUG, and computes nothing. All functions return 0 on
 * success. */
#ifndef SCORE_AFOPENCL_H
#define SCORE_AFOPENCL_H

#include <stddef.h>

/* Makes an array of `bytes`. It retains a buffer from the pool, or a new one if none of that size is idle. */
int af_create_handle(void **array, size_t bytes);

/* Releases the buffer of `array`, which goes back to the pool. */
int af_release_array(void *array);

/* Frees all idle buffers. */
int af_device_gc(void);

/* Stands for the routines that take a scratch buffer straight from the driver. */
int af_sort_in_place(void *array);

#endif
