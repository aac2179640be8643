/* Stand-ins for libraries that need a real GPU. They are built without debug information, under the real
 * libraries' names. The sizes that they allocate are invented. Each function returns 0 on success. */
#ifndef SCORE_VENDOR_H
#define SCORE_VENDOR_H

/* Makes a handle, which holds three blocks. */
int cublasCreate_v2(void **handle);

/* Frees `handle` and its blocks. */
int cublasDestroy_v2(void *handle);

/* Makes a communicator, which holds 400 MiB in several blocks. */
int ncclCommInitRank(void **communicator, int ranks, int rank);

/* Frees `communicator` and its blocks. */
int ncclCommDestroy(void *communicator);

#endif
