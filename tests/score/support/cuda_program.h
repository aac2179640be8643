/* What the corpus's CUDA programs include. */
#ifndef SCORE_CUDA_PROGRAM_H
#define SCORE_CUDA_PROGRAM_H

#include "score.h"

#include <cuda.h>
#include <cuda_runtime_api.h>
#include <stdlib.h>

#endif
