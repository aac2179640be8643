/* Reads an instance's attribute without the GIL. Other threads may change the object meanwhile, so every read
 * goes through the kernel, which refuses a stale address, and a value counts only if it is found twice. */
#ifndef SHIM_PYTHON_ATTRIBUTE_H
#define SHIM_PYTHON_ATTRIBUTE_H

#include "stack/python_interpreter.h"

/* Copies the object's `attribute` into the `size` bytes at `text`. Returns false unless the object has such
 * an attribute of its own, and it is a string. Runs on the side stack. */
bool python_text_attribute(const struct interpreter *interpreter, const char *object, const char *attribute,
                           char *text, size_t size);

#endif
