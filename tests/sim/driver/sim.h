/* sim.h: what the parts of the simulated driver share.
 *
 * One lock guards all state. Every export takes it on entry and none calls another export, so the functions
 * declared here assume that it is held. Work is done at once: a stream never has anything pending. */
#ifndef SIM_H
#define SIM_H

#include "../cuda_all_versions.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#define DRIVER_VERSION 13000
#define MOST_DEVICES 16
#define NO_DEVICE (-1)

/* entry.c */

struct call_counter {
    const char *name;
    uint64_t count;
    struct call_counter *next;
};

/* Takes the lock, and says whether the driver can serve a call. */
CUresult driver_enter(struct call_counter *counter);
void driver_leave(const CUresult *unused);
void driver_start(void);

#define EXPORT __attribute__((visibility("default")))

#define TRY(call)                                                                                            \
    do {                                                                                                     \
        CUresult try_result = (call);                                                                        \
        if (try_result != CUDA_SUCCESS)                                                                      \
            return try_result;                                                                               \
    } while (0)

/* Counts the call, and holds the lock until the function returns. */
#define ENTER_IN_ANY_STATE()                                                                                 \
    static struct call_counter counter = {.name = __func__};                                                 \
    __attribute__((cleanup(driver_leave))) const CUresult readiness = driver_enter(&counter)

#define ENTER()                                                                                              \
    ENTER_IN_ANY_STATE();                                                                                    \
    TRY(readiness)

/* An export whose body is one expression. */
#define ENTRY(name, parameters, body)                                                                        \
    EXPORT CUresult name parameters                                                                          \
    {                                                                                                        \
        ENTER();                                                                                             \
        return body;                                                                                         \
    }

/* The same, for a call whose failure is a failed allocation. */
#define ALLOCATOR(name, parameters, body)                                                                    \
    EXPORT CUresult name parameters                                                                          \
    {                                                                                                        \
        ENTER_IN_ANY_STATE();                                                                                \
        return ledger_note_result(readiness == CUDA_SUCCESS ? (body) : readiness);                           \
    }

/* Both forms of a call with a parameter named `stream`. They differ only in what NULL stands for. */
#define WITH_PTSZ(define, name, parameters, body)                                                            \
    define(name, parameters, body)                                                                           \
        define(name##_ptsz, parameters, (stream = stream ? stream : CU_STREAM_PER_THREAD, body))

/* object.c: everything with a handle that is not memory */

enum object_kind {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_POOL,
    OBJECT_GRAPH,
    OBJECT_NODE,
    OBJECT_EXECUTABLE,
    OBJECT_EXTERNAL_MEMORY,
    OBJECT_MODULE,
    OBJECT_LIBRARY,
    OBJECT_LINKER,
    OBJECT_TEXTURE,
    OBJECT_SURFACE,
    OBJECT_GRAPHICS,
    OBJECT_SEMAPHORE,
    OBJECT_GREEN_CONTEXT,
};

struct object {
    enum object_kind kind;
    CUcontext owner; /* NULL if the object outlives contexts */
    size_t cost;     /* of the driver's own memory, on its owner's device */
    LIST_ENTRY(object) siblings;
};

void *object_create(enum object_kind kind, size_t size, CUcontext owner);
/* Makes an object in the current context, if that device has room for `cost`. `handle` gets its address. */
CUresult object_create_costly(enum object_kind kind, size_t size, size_t cost, void *handle);
bool object_is(const void *handle, enum object_kind kind);
void object_destroy(void *handle);
CUresult object_check(const void *handle, enum object_kind kind);
CUresult object_check_and_destroy(void *handle, enum object_kind kind);

/* space.c */

CUdeviceptr space_take(size_t bytes);
void space_give_back(CUdeviceptr address, size_t bytes);

/* block.c */

/* Bits, so that a free function can name the set it accepts. */
enum block_kind {
    BLOCK_LINEAR = 1 << 0,
    BLOCK_MANAGED = 1 << 1,
    BLOCK_PINNED = 1 << 2,
    BLOCK_REGISTERED = 1 << 3,
    BLOCK_ARRAY = 1 << 4,
    BLOCK_MIPMAP = 1 << 5,
    BLOCK_ASYNC = 1 << 6,
    BLOCK_GRAPH = 1 << 7,
    BLOCK_PHYSICAL = 1 << 8,
    BLOCK_RESERVATION = 1 << 9,
    BLOCK_IPC = 1 << 10,
    BLOCK_IMPORTED = 1 << 11,
};

#define BLOCKS_ON_HOST (BLOCK_PINNED | BLOCK_REGISTERED)
#define BLOCKS_WITH_HANDLE (BLOCK_ARRAY | BLOCK_MIPMAP | BLOCK_PHYSICAL)
#define BLOCKS_WITH_DEVICE_POINTER (BLOCK_LINEAR | BLOCK_MANAGED | BLOCK_ASYNC | BLOCK_GRAPH | BLOCK_IMPORTED)

struct range {
    CUdeviceptr start;
    size_t length;
};

struct block {
    struct range range; /* for a handle, one byte at the handle's value */
    enum block_kind kind;
    size_t bytes;
    CUdevice device;
    CUcontext owner; /* NULL if the block outlives contexts */
    bool is_view;    /* owns no memory, so the ledger ignores it */
    bool is_live;    /* false only for a graph's block between launches */
    unsigned fork_depth;
    unsigned references, mappings; /* virtual memory only */
    struct pool_account *pool;     /* stream-ordered and graphs' blocks only */
    unsigned ipc_slot;             /* IPC views only */
    LIST_ENTRY(block) siblings;
};

enum block_fate {
    FATE_FREED,
    FATE_RECLAIMED
};

/* For tsearch(): ranges that overlap are equal. */
int range_compare(const void *left, const void *right);
/* Gives a block shaped like `model` its address, without bringing it to life. */
CUresult block_place(struct block model, struct block **placed);
CUresult block_awaken(struct block *block);
CUresult block_allocate(struct block model, CUdeviceptr *address);
void block_release(struct block *block, enum block_fate fate);
struct block *block_overlapping(CUdeviceptr address, size_t length);
struct block *block_at(CUdeviceptr address, unsigned kinds);
CUresult block_free(CUdeviceptr address, unsigned kinds);

/* ledger.c */

void ledger_note_call(struct call_counter *counter);
CUresult ledger_note_result(CUresult result);
CUresult ledger_charge(struct block *block);
void ledger_discharge(const struct block *block, enum block_fate fate);
/* All that is in use on the device, as cuMemGetInfo tells it. */
size_t ledger_device_usage(CUdevice device);
void ledger_restart_in_child(void);
void ledger_write(void);

/* card.c: what fills a device besides the program's blocks */

extern struct prices {
    size_t context, module, object, stream, launch;
    size_t graph_pool; /* how much of its freed blocks a device's pool for graphs keeps */
} prices;

extern struct card {
    size_t driver, pool_idle, tenant;
} cards[MOST_DEVICES];

/* Adds to the driver's own memory, if there is room. */
CUresult card_charge(CUdevice device, size_t bytes);
/* Lets the other tenant take more, if it is one that grows. */
void card_let_tenant_grow(void);

/* device.c */

int device_count(void);
size_t device_capacity(void);
CUresult device_check(CUdevice device);

/* context.c */

struct CUctx_st {
    struct object object;
    CUdevice device;
    unsigned flags;
    bool is_primary, is_active;
    unsigned retains;
    LIST_HEAD(, block) blocks;
    LIST_HEAD(, object) objects;
};

CUresult context_current(CUcontext *context);
/* Allocates a block that belongs to the current context. */
CUresult context_allocate(struct block model, CUdeviceptr *address);

/* stream.c */

struct CUstream_st {
    struct object object;
    CUgraph capture;
};

CUresult stream_context(CUstream stream, CUcontext *context);
/* The graph that a valid stream is being captured into, or NULL. */
CUgraph stream_capture(CUstream stream);

/* pool.c */

/* Finds the device that memory of this type and location fills, which is NO_DEVICE for host and managed
 * memory. */
CUresult pool_device(CUmemAllocationType type, const CUmemLocation *location, CUdevice *device);

/* Brings a graph's block to life from its device's pool for graphs. */
CUresult pool_awaken_for_graph(struct block *block);
/* Gives the bytes of a freed block back to its pool. */
void pool_take_back(struct pool_account *pool, size_t bytes);

/* graph.c */

CUresult graph_create(CUgraph *graph);
uint64_t graph_identifier(CUgraph graph);
CUresult graph_add_allocation(CUgraph graph, CUdevice device, size_t bytes, CUdeviceptr *address,
                              CUgraphNode *node);
CUresult graph_add_free(CUgraph graph, CUdeviceptr address, CUgraphNode *node);

/* virtual.c */

struct block *virtual_block_mapped_at(CUdeviceptr address);

/* Stores a call's one result. */
#define ANSWER(output, value) ((output) ? (*(output) = (value), CUDA_SUCCESS) : CUDA_ERROR_INVALID_VALUE)

#endif
