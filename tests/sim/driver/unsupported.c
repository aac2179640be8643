/* unsupported.c: calls that FFmpeg insists on finding but does not need for moving frames.
 *
 * cuda.h stays out of this file: one body serves every prototype, because it reads no argument. */

#define NOT_SUPPORTED 801

#define UNSUPPORTED(name)                                                                                    \
    __attribute__((visibility("default"))) int name(void);                                                   \
    int name(void)                                                                                           \
    {                                                                                                        \
        return NOT_SUPPORTED;                                                                                \
    }

UNSUPPORTED(cuCtxSetLimit)
UNSUPPORTED(cuGLGetDevices_v2)
UNSUPPORTED(cuGraphicsMapResources)
UNSUPPORTED(cuGraphicsResourceGetMappedPointer_v2)
UNSUPPORTED(cuGraphicsSubResourceGetMappedArray)
UNSUPPORTED(cuGraphicsUnmapResources)
UNSUPPORTED(cuLinkAddData)
UNSUPPORTED(cuLinkComplete)
UNSUPPORTED(cuMipmappedArrayGetLevel)
UNSUPPORTED(cuModuleGetGlobal)
UNSUPPORTED(cuSignalExternalSemaphoresAsync)
UNSUPPORTED(cuStreamAddCallback)
UNSUPPORTED(cuWaitExternalSemaphoresAsync)
