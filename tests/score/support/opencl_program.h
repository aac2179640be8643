/* What the corpus's OpenCL programs include: the first device, with one context for all workers. */
#ifndef SCORE_OPENCL_PROGRAM_H
#define SCORE_OPENCL_PROGRAM_H

#include "../../../samples/opencl_setup.h"
#include "score.h"

#endif
