/* Macros that turn a list of types into parameters and arguments, for functions that are made from a table.
 */
#ifndef SHIM_PARAMETERS_H
#define SHIM_PARAMETERS_H

// clang-format off
#define PICK_(a, b, c, d, e, f, g, h, i, j, k, l, m, n, chosen, ...) chosen
#define COUNT(...) PICK_(__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0)
#define JOIN_(left, right) left##right
#define JOIN(left, right) JOIN_(left, right)

/* EACH(f, x, y, z) is f(x, 3), f(y, 2), f(z, 1): numbered from the end, so the last is always 1. */
#define EACH(f, ...) JOIN(EACH_, COUNT(__VA_ARGS__))(f, __VA_ARGS__)
#define EACH_1(f, x) f(x, 1)
#define EACH_2(f, x, ...) f(x, 2), EACH_1(f, __VA_ARGS__)
#define EACH_3(f, x, ...) f(x, 3), EACH_2(f, __VA_ARGS__)
#define EACH_4(f, x, ...) f(x, 4), EACH_3(f, __VA_ARGS__)
#define EACH_5(f, x, ...) f(x, 5), EACH_4(f, __VA_ARGS__)
#define EACH_6(f, x, ...) f(x, 6), EACH_5(f, __VA_ARGS__)
#define EACH_7(f, x, ...) f(x, 7), EACH_6(f, __VA_ARGS__)
#define EACH_8(f, x, ...) f(x, 8), EACH_7(f, __VA_ARGS__)
#define EACH_9(f, x, ...) f(x, 9), EACH_8(f, __VA_ARGS__)
#define EACH_10(f, x, ...) f(x, 10), EACH_9(f, __VA_ARGS__)
#define EACH_11(f, x, ...) f(x, 11), EACH_10(f, __VA_ARGS__)
#define EACH_12(f, x, ...) f(x, 12), EACH_11(f, __VA_ARGS__)
#define EACH_13(f, x, ...) f(x, 13), EACH_12(f, __VA_ARGS__)
#define EACH_14(f, x, ...) f(x, 14), EACH_13(f, __VA_ARGS__)

#define AS_PARAMETER(type, number) type argument_##number
#define AS_ARGUMENT(type, number) argument_##number
#define AS_TYPE(value, number) __typeof__(value)
#define PARAMETERS(...) EACH(AS_PARAMETER, __VA_ARGS__)
#define ARGUMENTS(...) EACH(AS_ARGUMENT, __VA_ARGS__)
#define TYPES_OF(...) EACH(AS_TYPE, __VA_ARGS__)
#define FIRST_ARGUMENT(...) JOIN(argument_, COUNT(__VA_ARGS__))
// clang-format on

#endif
