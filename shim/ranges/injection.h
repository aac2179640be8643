/* How NVTX is led to the shim, by the shim itself and by `gputrace run`. */
#ifndef SHIM_INJECTION_H
#define SHIM_INJECTION_H

#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

/* The loader matches this against the libraries that it has, wherever they came from. So it finds a preloaded
 * shim, and unlike a path it seldom loads one into a child that has dropped LD_PRELOAD. */
#define SHIM_SONAME "libgputrace.so"

#endif
