/* How the users of each library that is built on Vulkan give its memory back. */
#ifndef ANALYZER_VULKAN_LIBRARIES_H
#define ANALYZER_VULKAN_LIBRARIES_H

#include "known/frames.h"

/* Returns what to do about a block or an object that such a library made for the user's line in `frames`, as
 * a sentence without its full stop. It is NULL if no such library is beneath that line. */
const char *how_vulkan_library_frees(const GArray *frames);

/* The modules of the OpenGL drivers that draw through Vulkan. */
#define OPENGL_DRIVERS "/zink_dri.so|/libgallium|/libEGL_mesa|/libGLX_mesa"

#endif
