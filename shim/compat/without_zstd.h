/* For ZSTD=0: a compressor that cannot be created, so that the encoder stores its chunks as they are. */
#ifndef SHIM_COMPAT_WITHOUT_ZSTD_H
#define SHIM_COMPAT_WITHOUT_ZSTD_H

typedef struct no_compressor ZSTD_CCtx;

#define ZSTD_COMPRESSBOUND(size) (size)
#define ZSTD_initStaticCCtx(...) NULL
#define ZSTD_CCtx_setParameter(...) (void)0
#define ZSTD_compress2(...) 0
#define ZSTD_initStaticDCtx(...) NULL
#define ZSTD_decompressDCtx(...) 0
#define ZSTD_isError(result) 0

#endif
