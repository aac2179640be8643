/* A made-up GPU API, as its vendor would publish it. */
#ifndef TOY_H
#define TOY_H

#include <stddef.h>

typedef enum {
    TOY_SUCCESS = 0,
    TOY_NO_DRIVER = 0x70000001,
    TOY_BAD_HANDLE = 0x70000002,
    /* In 16 bits this would be a success. */
    TOY_OUT_OF_MEMORY = 0x70030000,
} toy_result;

toy_result toyDeviceSize(int device, size_t *bytes);
toy_result toyTake(int device, size_t bytes, void **block);
toy_result toyGiveBack(void *block);

#endif
