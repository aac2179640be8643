/* The little of JNI and JVMTI that the shim uses. tests/languages/java_layout.c holds it to a JDK's headers.
 */
#ifndef SHIM_JAVA_TYPES_H
#define SHIM_JAVA_TYPES_H

#include <stdint.h>

/* A VM and an environment both point to a table of functions, which take them first and return 0 or an error.
 */
typedef void *const *const *java_interface;

enum java_slot {
    SLOT_GetEnv = 6, /* of the VM; the rest are JVMTI's */
    SLOT_SetEventNotificationMode = 1,
    SLOT_GetThreadInfo = 8,
    SLOT_Deallocate = 46,
    SLOT_GetClassSignature = 47,
    SLOT_GetSourceFileName = 49,
    SLOT_GetMethodName = 63,
    SLOT_GetMethodDeclaringClass = 64,
    SLOT_GetLineNumberTable = 69,
    SLOT_GetStackTrace = 103,
    SLOT_SetEventCallbacks = 121,
    SLOT_AddCapabilities = 141,
};

enum {
    JAVA_JNI_1_6 = 0x00010006,
    JAVA_JVMTI_1_2 = 0x30010200,
    JAVA_NO_SUCH_VERSION = -3,
    JAVA_ENABLE = 1,
    JAVA_EVENT_VM_DEATH = 51,
    JAVA_CAN_GET_SOURCE_FILE_NAME = 1 << 11,
    JAVA_CAN_GET_LINE_NUMBERS = 1 << 12,
};

struct java_capabilities {
    uint32_t words[4];
};

struct java_callbacks {
    void *vm_init;
    void (*vm_death)(java_interface tools, java_interface jni);
};

struct java_position {
    void *method;
    int64_t location; /* -1 in a native method */
};

struct java_line {
    int64_t start;
    int32_t number;
};

struct java_thread_info {
    char *name;
    int32_t priority;
    uint8_t is_daemon;
    void *group, *class_loader;
};

#endif
