/* What a stack says about the memory of TensorFlow, JAX and CuPy, and about any framework's objects. */
#ifndef ANALYZER_FRAMEWORKS_H
#define ANALYZER_FRAMEWORKS_H

#include "known/frames.h"

/* Whether XLA's layer over CUDA, which TensorFlow and JAX share, makes this call. */
bool is_called_by_xla(const GArray *frames);

/* Whether XLA makes this call while it compiles, to try out the kernels that it could use. */
bool is_called_by_xlas_tuner(const GArray *frames);

/* Whether the stack takes one array straight from the driver, because the framework's pool is not in use. */
bool framework_goes_past_pool(const GArray *frames);

/* Returns the size of the smallest block that TensorFlow, JAX or CuPy gives an array, such as one of a single
 * number. Returns 0 if the stack and the pool, which is NULL for a driver, are none of theirs. */
uint64_t smallest_array_block(const GArray *frames, const char *pool);

/* Whether a block of `bytes` may be one of the scalars that TensorFlow keeps for good. It keeps one for each
 * Python number that an eager operation has been given, so a loop with a changing number adds one each time.
 */
bool is_tensorflow_scalar(const GArray *frames, uint64_t bytes);

/* Whether the stack makes an object that a framework keeps by itself, and that no program could release. */
bool makes_frameworks_own_object(const GArray *frames);

/* Whether the stack runs a framework's function that joins a list of arrays into one. */
bool joins_arrays(const GArray *frames);

/* A sentence of advice for a context that XLA has made on a device which the program does not use. */
char *why_xla_takes_every_device(const struct device *device);

/* Whether a stream is made for a framework's pool of streams or for a library's handle, and not on request.
 */
bool makes_frameworks_own_stream(const GArray *frames);

/* Whether the stack makes a part of a library's handle that a framework keeps for itself. */
bool makes_frameworks_own_handle(const GArray *frames);

/* Returns a sentence on how to hold less where the stack is one of JAX's differentiation, and else NULL. */
const char *how_to_differentiate_in_less(const GArray *frames);

/* Returns a sentence on why the request is large where the stack runs a compiled function, and else NULL. */
const char *why_xla_asks_for_much(const GArray *frames);

/* Whether the stack computes a gradient from a TensorFlow tape. */
bool is_in_tapes_gradient(const GArray *frames);

#endif
