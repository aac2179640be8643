/* Device.java's native methods. */
#include <jni.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../cuda_calls.h"

/* Like a caching allocator's: held across driver calls, and needed again at exit. */
static pthread_rwlock_t pool_lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

JNIEXPORT jlong JNICALL Java_fixture_Device_allocate(JNIEnv *jni, jclass class, jlong size)
{
    return (jlong)allocate((size_t)size);
}

JNIEXPORT void JNICALL Java_fixture_Device_free(JNIEnv *jni, jclass class, jlong block)
{
    cuMemFree_v2((uint64_t)block);
}

JNIEXPORT void JNICALL Java_fixture_Device_allocateInCriticalRegion(JNIEnv *jni, jclass class,
                                                                    jbyteArray array, jlong size)
{
    void *bytes = (*jni)->GetPrimitiveArrayCritical(jni, array, NULL);

    allocate((size_t)size);
    (*jni)->ReleasePrimitiveArrayCritical(jni, array, bytes, 0);
}

JNIEXPORT void JNICALL Java_fixture_Device_allocateWhileThrowing(JNIEnv *jni, jclass class, jlong size)
{
    (*jni)->ThrowNew(jni, (*jni)->FindClass(jni, "java/lang/IllegalStateException"), "as intended");
    allocate((size_t)size);
}

static void *unattached(void *size)
{
    allocate(*(size_t *)size);
    return NULL;
}

JNIEXPORT void JNICALL Java_fixture_Device_allocateOnNativeThread(JNIEnv *jni, jclass class, jlong size)
{
    pthread_t thread;

    if (pthread_create(&thread, NULL, unattached, &size) || pthread_join(thread, NULL))
        abort();
}

JNIEXPORT jint JNICALL Java_fixture_Device_allocateInChild(JNIEnv *jni, jclass class, jlong size)
{
    int status = -1;
    pid_t child = fork();

    if (child == 0) {
        allocate((size_t)size);
        _exit(0);
    }
    waitpid(child, &status, 0);
    return status;
}

JNIEXPORT void JNICALL Java_fixture_Device_churnUnderLock(JNIEnv *jni, jclass class)
{
    pthread_rwlock_rdlock(&pool_lock);
    cuMemFree_v2(allocate(64));
    pthread_rwlock_unlock(&pool_lock);
}

static void empty_pool(void)
{
    pthread_rwlock_wrlock(&pool_lock);
    allocate(3000);
    fputs("allocated at exit\n", stderr);
}

JNIEXPORT void JNICALL Java_fixture_Device_takeLockAtExit(JNIEnv *jni, jclass class)
{
    atexit(empty_pool);
}

/* For a downcall, which needs no JNI. */
JNIEXPORT uint64_t device_allocate(size_t size)
{
    return allocate(size);
}
