#include "link/api.h"

#define API(name) extern const struct api name##_api;
#include "apis/table.def"
#undef API

const struct api *const apis[] = {
#define API(name) &name##_api,
#include "apis/table.def"
    NULL,
};
