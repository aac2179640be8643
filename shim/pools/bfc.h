/* tsl::BFCAllocator, which is the pool of both TensorFlow and JAX. It is only ever called through its table
 * of virtual functions, so the shim takes its place there. */
#ifndef SHIM_BFC_H
#define SHIM_BFC_H

#include "loaded/segments.h"
#include "pools/waiters.h"

enum bfc_symbol {
    BFC_ALLOCATE,
    BFC_DEALLOCATE,
    BFC_ALLOCATED_SIZE,
    BFC_NAME,
    BFC_SYMBOL_COUNT
};

/* A mangled name spells out its parameters' types, so a release that changes those is not attached to. */
#define BFC_SYMBOLS                                                                                          \
    [BFC_ALLOCATE] = "_ZN3tsl12BFCAllocator11AllocateRawEmmRKNS_20AllocationAttributesE",                    \
    [BFC_DEALLOCATE] = "_ZN3tsl12BFCAllocator13DeallocateRawEPv",                                            \
    [BFC_ALLOCATED_SIZE] = "_ZNK3tsl12BFCAllocator13AllocatedSizeEPKv",                                      \
    [BFC_NAME] = "_ZN3tsl12BFCAllocator4NameB5cxx11Ev"

struct bfc_framework {
    struct pool pool;
    struct waiters waiters;
};

/* Follows every allocator whose virtual functions are in `table`, which lies in `object`. `functions` says
 * where each of BFC_SYMBOLS is. Unless the table has them all it is left alone, and the user is told. Returns
 * whether the allocators are followed. Doing it again changes nothing. */
bool bfc_attach(struct bfc_framework *framework, const struct loaded_object *object, struct code_range table,
                const struct code_range functions[BFC_SYMBOL_COUNT]);

#endif
