/* A library that is loaded with RTLD_DEEPBIND finds libc's dlsym before the shim's, and would then find its
 * driver unseen. Taichi loads itself so. Whoever loads such a library must look its entry point up, and that
 * is the moment to give it the shim's dlsym, as any other library has it. */
#ifndef SHIM_DEEP_BINDING_H
#define SHIM_DEEP_BINDING_H

/* Points the imports of the object that dlopen returned as `handle` at `ours`, if they are bound to `real`.
 */
void deep_binding_redirect(void *handle, const void *real, const void *ours);

/* Forgets which handle was looked at last. Call it after a dlclose. */
void deep_binding_forget(void);

#endif
