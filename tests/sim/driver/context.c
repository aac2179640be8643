/* context.c: contexts, each thread's stack of them, and what their teardown frees. */
#include "sim.h"

#define DEEPEST_STACK 64

static __thread CUcontext stack[DEEPEST_STACK];
static __thread unsigned depth;
/* A primary context keeps its handle through release and reset. */
static CUcontext primaries[MOST_DEVICES];

static CUcontext top(void)
{
    return depth ? stack[depth - 1] : NULL;
}

CUresult context_current(CUcontext *context)
{
    if (!top())
        return CUDA_ERROR_INVALID_CONTEXT;
    if (!object_is(top(), OBJECT_CONTEXT) || !top()->is_active)
        return CUDA_ERROR_CONTEXT_IS_DESTROYED;
    *context = top();
    return CUDA_SUCCESS;
}

CUresult context_allocate(struct block model, CUdeviceptr *address)
{
    TRY(context_current(&model.owner));
    model.device = model.owner->device;
    return block_allocate(model, address);
}

static void tear_down(CUcontext context)
{
    while (!LIST_EMPTY(&context->blocks))
        block_release(LIST_FIRST(&context->blocks), FATE_RECLAIMED);
    while (!LIST_EMPTY(&context->objects))
        object_destroy(LIST_FIRST(&context->objects));
    if (context->is_active)
        cards[context->device].driver -= prices.context;
    context->is_active = false;
}

static CUresult push(CUcontext context)
{
    TRY(object_check(context, OBJECT_CONTEXT));
    if (depth == DEEPEST_STACK)
        return CUDA_ERROR_OUT_OF_MEMORY;
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult pop(CUcontext *context)
{
    if (!depth)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (context)
        *context = top();
    depth--;
    return CUDA_SUCCESS;
}

static CUresult create(CUcontext *output, unsigned flags, CUdevice device)
{
    TRY(device_check(device));
    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    if (depth == DEEPEST_STACK)
        return CUDA_ERROR_OUT_OF_MEMORY;
    TRY(card_charge(device, prices.context));
    CUcontext context = object_create(OBJECT_CONTEXT, sizeof *context, NULL);
    context->device = device;
    context->flags = flags;
    context->is_active = true;
    *output = context;
    return push(context);
}

static CUresult destroy(CUcontext context)
{
    TRY(object_check(context, OBJECT_CONTEXT));
    if (context->is_primary)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (top() == context)
        depth--;
    tear_down(context);
    object_destroy(context);
    return CUDA_SUCCESS;
}

ENTRY(cuCtxCreate_v2, (CUcontext * context, unsigned flags, CUdevice device), create(context, flags, device))
ENTRY(cuCtxCreate_v3,
      (CUcontext * context, CUexecAffinityParam *affinities, int count, unsigned flags, CUdevice device),
      count && !affinities ? CUDA_ERROR_INVALID_VALUE : create(context, flags, device))
ENTRY(cuCtxCreate_v4, (CUcontext * context, CUctxCreateParams *parameters, unsigned flags, CUdevice device),
      parameters && parameters->cigParams ? CUDA_ERROR_NOT_SUPPORTED : create(context, flags, device))
ENTRY(cuCtxDestroy, (CUcontext context), destroy(context))
ENTRY(cuCtxDestroy_v2, (CUcontext context), destroy(context))
ENTRY(cuCtxPushCurrent, (CUcontext context), push(context))
ENTRY(cuCtxPushCurrent_v2, (CUcontext context), push(context))
ENTRY(cuCtxPopCurrent, (CUcontext * context), pop(context))
ENTRY(cuCtxPopCurrent_v2, (CUcontext * context), pop(context))
ENTRY(cuCtxGetCurrent, (CUcontext * context), ANSWER(context, top()))

EXPORT CUresult cuCtxSetCurrent(CUcontext context)
{
    ENTER();
    if (context)
        TRY(object_check(context, OBJECT_CONTEXT));
    if (depth)
        depth--;
    return context ? push(context) : CUDA_SUCCESS;
}

/* NULL stands for the current context. */
static CUresult resolve(CUcontext *context)
{
    return *context ? object_check(*context, OBJECT_CONTEXT) : context_current(context);
}

static CUresult get_device(CUdevice *device, CUcontext context)
{
    TRY(resolve(&context));
    return ANSWER(device, context->device);
}

ENTRY(cuCtxGetDevice, (CUdevice * device), get_device(device, NULL))
ENTRY(cuCtxGetDevice_v2, (CUdevice * device, CUcontext context), get_device(device, context))
ENTRY(cuCtxSynchronize, (void), context_current(&(CUcontext){NULL}))
ENTRY(cuCtxSynchronize_v2, (CUcontext context), resolve(&context))

static CUresult find_primary(CUdevice device, CUcontext *context)
{
    TRY(device_check(device));
    if (!primaries[device]) {
        primaries[device] = object_create(OBJECT_CONTEXT, sizeof(struct CUctx_st), NULL);
        primaries[device]->device = device;
        primaries[device]->is_primary = true;
    }
    *context = primaries[device];
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxRetain(CUcontext *output, CUdevice device)
{
    CUcontext context;

    ENTER();
    TRY(find_primary(device, &context));
    if (!output)
        return CUDA_ERROR_INVALID_VALUE;
    TRY(card_charge(device, context->is_active ? 0 : prices.context));
    *output = context;
    context->retains++;
    context->is_active = true;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active)
{
    CUcontext context;

    ENTER();
    TRY(find_primary(device, &context));
    TRY(ANSWER(flags, context->flags));
    return ANSWER(active, context->is_active);
}

static CUresult release_primary(CUdevice device)
{
    CUcontext context;

    TRY(find_primary(device, &context));
    if (!context->retains)
        return CUDA_ERROR_INVALID_CONTEXT;
    if (--context->retains == 0)
        tear_down(context);
    return CUDA_SUCCESS;
}

/* A reset leaves the retain count alone: the holders must still release. */
static CUresult reset_primary(CUdevice device)
{
    CUcontext context;

    TRY(find_primary(device, &context));
    tear_down(context);
    return CUDA_SUCCESS;
}

static CUresult set_primary_flags(CUdevice device, unsigned flags)
{
    CUcontext context;

    TRY(find_primary(device, &context));
    context->flags = flags;
    return CUDA_SUCCESS;
}

ENTRY(cuDevicePrimaryCtxRelease, (CUdevice device), release_primary(device))
ENTRY(cuDevicePrimaryCtxRelease_v2, (CUdevice device), release_primary(device))
ENTRY(cuDevicePrimaryCtxReset, (CUdevice device), reset_primary(device))
ENTRY(cuDevicePrimaryCtxReset_v2, (CUdevice device), reset_primary(device))
ENTRY(cuDevicePrimaryCtxSetFlags, (CUdevice device, unsigned flags), set_primary_flags(device, flags))
ENTRY(cuDevicePrimaryCtxSetFlags_v2, (CUdevice device, unsigned flags), set_primary_flags(device, flags))

/* A green context only has to be destroyed. Its streams belong to the device's primary context. */
struct CUgreenCtx_st {
    struct object object;
    CUdevice device;
};

EXPORT CUresult cuGreenCtxCreate(CUgreenCtx *output, CUdevResourceDesc resources, CUdevice device,
                                 unsigned flags)
{
    ENTER();
    (void)resources, (void)flags;
    TRY(device_check(device));
    TRY(ANSWER(output, object_create(OBJECT_GREEN_CONTEXT, sizeof **output, NULL)));
    (*output)->device = device;
    return CUDA_SUCCESS;
}

EXPORT CUresult cuGreenCtxStreamCreate(CUstream *stream, CUgreenCtx green, unsigned flags, int priority)
{
    CUcontext context;

    ENTER();
    (void)flags, (void)priority;
    TRY(object_check(green, OBJECT_GREEN_CONTEXT));
    TRY(find_primary(green->device, &context));
    return ANSWER(stream, object_create(OBJECT_STREAM, sizeof **stream, context));
}

ENTRY(cuGreenCtxDestroy, (CUgreenCtx green), object_check_and_destroy(green, OBJECT_GREEN_CONTEXT))
