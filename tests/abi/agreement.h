// Checks, at compile time, that a declaration of the shim's agrees with a vendor's.
#ifndef ABI_AGREEMENT_H
#define ABI_AGREEMENT_H

#include <type_traits>

#include "apis/cuda/types.h"

template <typename Ours, typename Theirs> constexpr bool passed_alike()
{
    if constexpr (std::is_pointer_v<Ours>) {
        using Pointee = std::remove_pointer_t<Ours>;
        // The shim does not look behind a void pointer, and may read just the start of a constant.
        if constexpr (!std::is_pointer_v<Theirs> || std::is_void_v<Pointee>)
            return std::is_pointer_v<Theirs>;
        // What lies behind a void pointer of theirs depends on another argument.
        else if constexpr (std::is_void_v<std::remove_pointer_t<Theirs>>)
            return true;
        else if constexpr (std::is_const_v<Pointee>)
            return sizeof(Pointee) <= sizeof(std::remove_pointer_t<Theirs>);
        else
            return sizeof(Pointee) == sizeof(std::remove_pointer_t<Theirs>);
    } else {
        return sizeof(Ours) == sizeof(Theirs) && std::is_class_v<Ours> == std::is_class_v<Theirs> &&
               !std::is_floating_point_v<Theirs>;
    }
}

template <typename... Ours, typename Result, typename... Theirs>
constexpr bool agree(int (*)(Ours...), Result (*)(Theirs...))
{
    if constexpr (sizeof...(Ours) != sizeof...(Theirs))
        return false;
    else
        return sizeof(Result) == sizeof(int) && (passed_alike<Ours, Theirs>() && ...);
}

template <typename Result> constexpr bool agree(int (*)(cuda_nothing), Result (*)())
{
    return sizeof(Result) == sizeof(int);
}

#define AGREES(theirs, ...) agree(static_cast<int (*)(__VA_ARGS__)>(nullptr), static_cast<theirs>(nullptr))

#define SAME_VALUE(ours, theirs) static_assert(long(ours) == long(theirs), #ours)

#define SAME_FIELD(ours, our_field, theirs, their_field)                                                     \
    static_assert(offsetof(ours, our_field) == offsetof(theirs, their_field) &&                              \
                      sizeof(ours::our_field) == sizeof(theirs::their_field),                                \
                  #ours "." #our_field)

#endif
