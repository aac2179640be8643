/* Some libraries keep an API's functions in global variables that have the functions' own names, as Vulkan's
 * meta-loaders do. The loader binds references to such a variable to the shim's export, since that comes
 * first, and the library would crash when it stored to it. So those references are pointed back at the
 * variable. The loader gives no sign when it has loaded a library, so this is done at start-up and at each
 * dlsym that could come before the first store. */
#ifndef SHIM_NAMESAKES_H
#define SHIM_NAMESAKES_H

/* Mends the references to the variables of every loaded object. Doing it again changes nothing. */
void namesakes_restore_all(void);

/* Does so for the object that dlopen returned as `handle`. */
void namesakes_restore_for(void *handle);

#endif
