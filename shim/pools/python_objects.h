/* The little of CPython's C API that the hook of an extension module needs. The caller is attached to the
 * interpreter, which on most builds means that it holds the GIL. A function that looks for something takes
 * NULL for the object too, returns NULL if it finds nothing, and sets no error. */
#ifndef SHIM_PYTHON_OBJECTS_H
#define SHIM_PYTHON_OBJECTS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct python_object python_object;

/* No convention for calling a method has more than five parameters, and all of them travel in registers. */
#define PYTHON_METHOD_PARAMETERS python_object *self, void *second, void *third, void *fourth, void *fifth
#define PYTHON_METHOD_ARGUMENTS self, second, third, fourth, fifth

typedef python_object *python_method(PYTHON_METHOD_PARAMETERS);
typedef python_object *python_getter(python_object *self, void *closure);

/* Finds the interpreter's functions. Returns false unless its objects begin as CPython's do, and then
 * nothing else here may be called. */
bool python_objects_start(void);

/* Returns the type of `object`, without a reference. */
python_object *python_type_of(const python_object *object);

/* Gives up a reference to `object`, which may be NULL. */
void python_release(python_object *object);

/* Returns a new reference to the attribute `name`. No error may be pending. */
python_object *python_attribute(python_object *object, const char *name);

/* Returns the value of an integer and gives up the reference to it, or returns 0 for NULL. */
uint64_t python_take_number(python_object *number);

/* Returns whether the pending error is of `type`, and then stores its attribute `name`, or 0, in `number`.
 * The error stays pending. */
bool python_error_number(python_object *type, const char *name, uint64_t *number);

/* Returns the C function that reads the attribute `name` of the type's objects. */
python_getter *python_getter_of(python_object *type, const char *name);

/* Returns where the C function behind the type's method `name` is kept. Each call reads it from there. */
uintptr_t *python_method_slot(python_object *type, const char *name);

/* Returns where the type's tp_dealloc is kept, if the type has this full `name`. */
uintptr_t *python_destructor_slot(python_object *type, const char *name);

/* Returns where the function for `purpose` is kept, if `definition` is a PyModuleDef that has one. */
uintptr_t *python_module_slot(python_object *definition, int purpose);

#endif
