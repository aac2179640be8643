/* Arrays and mipmaps. Their layout is the driver's secret, so a size is the elements alone. */
#include "apis/cuda/cuda.h"

/* The first eight formats have a size per channel; later ones name a whole element. */
static size_t element_bits(int format, unsigned channels)
{
    switch (format) {
    case 0x01: /* unsigned and signed 8-bit integers */
    case 0x08:
    case 0xc0 ... 0xc2: /* unsigned and signed normalised */
    case 0xc6 ... 0xc8:
        return (size_t)8 * channels;
    case 0x02:
    case 0x09:
    case 0x10: /* half */
    case 0xc3 ... 0xc5:
    case 0xc9 ... 0xcb:
        return (size_t)16 * channels;
    case 0x03:
    case 0x0a:
    case 0x20: /* float */
        return (size_t)32 * channels;
    case 0x91: /* BC1 and BC4 */
    case 0x92:
    case 0x97:
    case 0x98:
        return 4;
    case 0x93 ... 0x96: /* the other block-compressed formats */
    case 0x99 ... 0x9e:
        return 8;
    case 0xb0: /* NV12 */
        return 12;
    default:
        return 32;
    }
}

static size_t at_least_one(size_t length)
{
    return length ?: 1;
}

static struct event array_event(enum cuda_kind kind, struct cuda_extent extent, size_t bits, unsigned flags,
                                unsigned levels)
{
    /* These get their memory later, from handles that are counted when they are made. */
    if (flags & (CUDA_ARRAY_IS_SPARSE | CUDA_ARRAY_IS_DEFERRED))
        return (struct event){.kind = kind, .flags = EVENT_VIEW};

    struct event event = {.kind = kind};
    bool depth_halves = !(flags & (CUDA_ARRAY_IS_LAYERED | CUDA_ARRAY_IS_CUBEMAP));
    for (unsigned level = 0; level < at_least_one(levels); level++) {
        size_t elements =
            at_least_one(extent.width) * at_least_one(extent.height) * at_least_one(extent.depth);
        event.size += (elements * bits + 7) / 8;
        extent = (struct cuda_extent){extent.width / 2, extent.height / 2, extent.depth >> depth_halves};
        if (!extent.width && !extent.height && !(depth_halves && extent.depth))
            break;
    }
    return event;
}

static struct event driver_event(enum cuda_kind kind, const struct cuda_array_3d *shape, unsigned levels)
{
    if (!shape)
        return (struct event){.kind = kind};
    return array_event(kind, (struct cuda_extent){shape->width, shape->height, shape->depth},
                       element_bits(shape->format, shape->channels), shape->flags, levels);
}

static size_t channel_bits(const struct cuda_channels *channels)
{
    return channels ? (size_t)channels->bits[0] + channels->bits[1] + channels->bits[2] + channels->bits[3]
                    : 0;
}

static int array_made(struct call *call, struct event *event, int result, const cuda_handle *array)
{
    return cuda_allocated(call, event, result, array, !(event->flags & EVENT_VIEW));
}

int cuda_create_array(struct call *call, cuda_handle *array, const struct cuda_array *shape)
{
    struct event event = driver_event(
        KIND_CUDA_ARRAY,
        shape ? &(struct cuda_array_3d){shape->width, shape->height, 0, shape->format, shape->channels, 0}
              : NULL,
        1);

    return array_made(call, &event, FORWARD_ALLOCATION(call, &event, array, shape), array);
}

int cuda_create_array_3d(struct call *call, cuda_handle *array, const struct cuda_array_3d *shape)
{
    struct event event = driver_event(KIND_CUDA_ARRAY, shape, 1);

    return array_made(call, &event, FORWARD_ALLOCATION(call, &event, array, shape), array);
}

int cuda_create_mipmap(struct call *call, cuda_handle *mipmap, const struct cuda_array_3d *shape,
                       unsigned levels)
{
    struct event event = driver_event(KIND_CUDA_MIPMAP, shape, levels);

    return array_made(call, &event, FORWARD_ALLOCATION(call, &event, mipmap, shape, levels), mipmap);
}

int cuda_allocate_array(struct call *call, cuda_handle *array, const struct cuda_channels *channels,
                        size_t width, size_t height, unsigned flags)
{
    struct event event = array_event(KIND_CUDA_ARRAY, (struct cuda_extent){width, height, 0},
                                     channel_bits(channels), flags, 1);

    return array_made(call, &event, FORWARD_ALLOCATION(call, &event, array, channels, width, height, flags),
                      array);
}

int cuda_allocate_array_3d(struct call *call, cuda_handle *array, const struct cuda_channels *channels,
                           struct cuda_extent extent, unsigned flags)
{
    struct event event = array_event(KIND_CUDA_ARRAY, extent, channel_bits(channels), flags, 1);

    return array_made(call, &event, FORWARD_ALLOCATION(call, &event, array, channels, extent, flags), array);
}

int cuda_allocate_mipmap(struct call *call, cuda_handle *mipmap, const struct cuda_channels *channels,
                         struct cuda_extent extent, unsigned levels, unsigned flags)
{
    struct event event = array_event(KIND_CUDA_MIPMAP, extent, channel_bits(channels), flags, levels);

    return array_made(call, &event, FORWARD_ALLOCATION(call, &event, mipmap, channels, extent, levels, flags),
                      mipmap);
}

int cuda_destroy_array(struct call *call, cuda_handle array)
{
    return cuda_release(call, KIND_CUDA_ARRAY, array);
}

int cuda_destroy_mipmap(struct call *call, cuda_handle mipmap)
{
    return cuda_release(call, KIND_CUDA_MIPMAP, mipmap);
}
