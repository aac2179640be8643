/* Compiled against one JDK's own headers, prints where they disagree with the shim's declarations. */
#include <jvmti.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>

#include "stack/java_types.h"

static int failures;

static void compare(const char *what, long ours, long theirs)
{
    if (ours != theirs)
        failures += printf("%s is %ld, but the headers say %ld\n", what, ours, theirs) > 0;
}

#define SAME(ours, theirs) compare(#ours, (long)(ours), (long)(theirs))
#define SLOT(name) SAME(SLOT_##name * sizeof(void *), offsetof(struct jvmtiInterface_1_, name))
#define FIELD(ours, our_member, theirs, their_member)                                                        \
    SAME(offsetof(struct ours, our_member), offsetof(theirs, their_member))

int main(void)
{
    jvmtiCapabilities theirs = {.can_get_source_file_name = 1, .can_get_line_numbers = 1};
    struct java_capabilities ours = {{JAVA_CAN_GET_SOURCE_FILE_NAME | JAVA_CAN_GET_LINE_NUMBERS}};

    SAME(SLOT_GetEnv * sizeof(void *), offsetof(struct JNIInvokeInterface_, GetEnv));
    SLOT(SetEventNotificationMode);
    SLOT(GetThreadInfo);
    SLOT(Deallocate);
    SLOT(GetClassSignature);
    SLOT(GetSourceFileName);
    SLOT(GetMethodName);
    SLOT(GetMethodDeclaringClass);
    SLOT(GetLineNumberTable);
    SLOT(GetStackTrace);
    SLOT(SetEventCallbacks);
    SLOT(AddCapabilities);
    SAME(JAVA_JNI_1_6, JNI_VERSION_1_6);
    SAME(JAVA_JVMTI_1_2, JVMTI_VERSION_1_2);
    SAME(JAVA_NO_SUCH_VERSION, JNI_EVERSION);
    SAME(JAVA_ENABLE, JVMTI_ENABLE);
    SAME(JAVA_EVENT_VM_DEATH, JVMTI_EVENT_VM_DEATH);
    SAME(sizeof ours, sizeof theirs);
    SAME(memcmp(&ours, &theirs, sizeof ours), 0);
    FIELD(java_callbacks, vm_death, jvmtiEventCallbacks, VMDeath);
    SAME(sizeof(struct java_position), sizeof(jvmtiFrameInfo));
    FIELD(java_position, method, jvmtiFrameInfo, method);
    FIELD(java_position, location, jvmtiFrameInfo, location);
    SAME(sizeof(struct java_line), sizeof(jvmtiLineNumberEntry));
    FIELD(java_line, start, jvmtiLineNumberEntry, start_location);
    FIELD(java_line, number, jvmtiLineNumberEntry, line_number);
    SAME(sizeof(struct java_thread_info), sizeof(jvmtiThreadInfo));
    FIELD(java_thread_info, name, jvmtiThreadInfo, name);
    return failures != 0;
}
