/* What an entry point needs to know of the loaded objects. */
#ifndef SHIM_ELF_SYMBOL_H
#define SHIM_ELF_SYMBOL_H

#include "loaded/segments.h"
#include "loaded/symbols.h"

#endif
