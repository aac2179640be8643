#include "stack/java_vm.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#include "loaded/segments.h"
#include "loaded/symbols.h"
#include "stack/exiting.h"

#define TELLTALE "JNI_GetCreatedJavaVMs"

enum {
    /* HotSpot's state for a thread in an ordinary native call, unchanged since Java 1.3. */
    THREAD_IN_NATIVE = 4,
    PAUSE_NS = 100 * 1000,
    MOST_PAUSES = 20000,
};

/* Offsets in HotSpot's thread objects, from the table that it publishes for debuggers. */
static struct {
    size_t state, stack_base, stack_size, system_thread, tid;
} fields;

static int (*list_vms)(java_interface *vms, int32_t most, int32_t *count);

static struct {
    java_interface vm, tools;
    size_t jni_offset;      /* of a thread's JNI environment in its thread object */
    struct recorder *owner; /* a forked child has another, and none of the threads that the JVM waits for */
    bool closed;
    _Alignas(64) unsigned visitors;
} connection;

static void say_unreadable(struct recorder *recorder)
{
    static struct recorder *told;

    if (__atomic_exchange_n(&told, recorder, __ATOMIC_RELAXED) != recorder)
        recorder_notice(false, "cannot read the frames of this Java VM, so its stacks are native only; "
                               "HotSpot with JVMTI is supported");
}

static uint64_t published(const struct loaded_object *jvm, const char *name)
{
    const uint64_t *value = object_address_of(jvm, name);

    return value ? *value : 0;
}

/* 0 if there is no such field. Fields move between a class and its base, so `type` is only a name's end. */
static size_t field_offset(const struct loaded_object *jvm, const char *type, const char *field)
{
    const char *entry = (const char *)published(jvm, "gHotSpotVMStructs");
    size_t stride = published(jvm, "gHotSpotVMStructEntryArrayStride"),
           type_at = published(jvm, "gHotSpotVMStructEntryTypeNameOffset"),
           field_at = published(jvm, "gHotSpotVMStructEntryFieldNameOffset"),
           offset_at = published(jvm, "gHotSpotVMStructEntryOffsetOffset");

    for (; entry && stride && *(const char *const *)(entry + type_at); entry += stride) {
        const char *owner = *(const char *const *)(entry + type_at);
        if (strcmp(*(const char *const *)(entry + field_at), field) == 0 && strlen(owner) >= strlen(type) &&
            strcmp(owner + strlen(owner) - strlen(type), type) == 0)
            return *(const uint64_t *)(entry + offset_at);
    }
    return 0;
}

bool java_may_run_in(struct recorder *recorder, const struct walk *walk)
{
    static uint64_t missed_at;
    struct loaded_object jvm;

    /* Java's code is generated, so it can lie beyond any walk that stopped short. */
    if (walk->whole && !walk_runs_through(walk, TELLTALE))
        return false;
    if (__atomic_load_n(&list_vms, __ATOMIC_ACQUIRE))
        return true;
    void *list = find_if_new(&missed_at, TELLTALE);
    if (!list || !object_containing(list, &jvm))
        return false;
    /* Threads that race here store the same values. */
    fields.state = field_offset(&jvm, "JavaThread", "_thread_state");
    fields.stack_base = field_offset(&jvm, "Thread", "_stack_base");
    fields.stack_size = field_offset(&jvm, "Thread", "_stack_size");
    fields.system_thread = field_offset(&jvm, "Thread", "_osthread");
    fields.tid = field_offset(&jvm, "OSThread", "_thread_id");
    if (!fields.state || !fields.stack_base || !fields.stack_size || !fields.system_thread || !fields.tid) {
        say_unreadable(recorder);
        return false;
    }
    __atomic_store_n(&list_vms, list, __ATOMIC_RELEASE);
    return true;
}

void java_forget_if_unloaded(void)
{
    void *list = __atomic_load_n(&list_vms, __ATOMIC_ACQUIRE);

    if (list && find_anywhere(TELLTALE) != list) {
        __atomic_store_n(&connection.closed, true, __ATOMIC_SEQ_CST);
        __atomic_store_n(&list_vms, NULL, __ATOMIC_RELEASE);
    }
}

/* A thread that is inside JVMTI at the last safepoint stays there for good, with whatever locks its native
 * callers hold, and an exit handler may want those. This runs before that safepoint. */
static void vm_dies(java_interface tools, java_interface jni)
{
    (void)tools;
    (void)jni;
    __atomic_store_n(&connection.closed, true, __ATOMIC_SEQ_CST);
    /* A forked child inherits the count of visitors, and none of the threads. */
    if (__atomic_load_n(&connection.owner, __ATOMIC_RELAXED) != recorder_if_started())
        return;
    for (unsigned pauses = 0; __atomic_load_n(&connection.visitors, __ATOMIC_SEQ_CST) && pauses < MOST_PAUSES;
         pauses++)
        nanosleep(&(struct timespec){.tv_nsec = PAUSE_NS}, NULL);
}

/* NULL on a thread that the JVM does not know, such as a driver's, which is never attached. */
static const char *jni_environment(java_interface vm)
{
    const char *jni = NULL;

    return JAVA_CALL(vm, GetEnv, &jni, (int32_t)JAVA_JNI_1_6) == 0 ? jni : NULL;
}

/* HotSpot keeps the thread object under a pthread key, and the JNI environment inside that object. */
static const char *find_thread_object(const char *jni)
{
    enum {
        LARGEST_OFFSET = 4096
    };
    const char *nearest = NULL;

    for (pthread_key_t key = 0; key < PTHREAD_KEYS_MAX; key++) {
        const char *value = pthread_getspecific(key);
        if (value < jni && value > nearest && (uintptr_t)jni - (uintptr_t)value < LARGEST_OFFSET)
            nearest = value;
    }
    return nearest;
}

/* Not so on a fiber's or a signal handler's own stack. */
static bool is_on_stack_of(const char *thread)
{
    return *(const uintptr_t *)(thread + fields.stack_base) - (uintptr_t)__builtin_frame_address(0) <
           *(const size_t *)(thread + fields.stack_size);
}

/* A "critical" downcall stays in Java state, which JVMTI would undo, and the next collection crash.
 */
static bool is_in_native_call(const char *thread)
{
    return is_on_stack_of(thread) && *(const int32_t *)(thread + fields.state) == THREAD_IN_NATIVE;
}

/* In a forked child, the object still describes the parent's thread. */
static bool was_inherited(const char *thread)
{
    const char *system_thread = *(const char *const *)(thread + fields.system_thread);

    return !system_thread || *(const pid_t *)(system_thread + fields.tid) != gettid();
}

static java_interface open_tools(struct recorder *recorder, java_interface vm)
{
    struct java_capabilities wanted = {{JAVA_CAN_GET_SOURCE_FILE_NAME | JAVA_CAN_GET_LINE_NUMBERS}};
    struct java_callbacks callbacks = {.vm_death = vm_dies};
    java_interface tools = NULL;
    int error = JAVA_CALL(vm, GetEnv, &tools, (int32_t)JAVA_JVMTI_1_2);

    if (error == JAVA_NO_SUCH_VERSION) {
        __atomic_store_n(&connection.closed, true, __ATOMIC_SEQ_CST);
        say_unreadable(recorder);
    }
    /* Any other error is a VM that is still starting, or has died. */
    if (error || JAVA_CALL(tools, AddCapabilities, &wanted) ||
        JAVA_CALL(tools, SetEventCallbacks, &callbacks, (int32_t)sizeof callbacks))
        return NULL;
    int (*set_mode)(java_interface, int, int, void *, ...) = (*tools)[SLOT_SetEventNotificationMode];
    return set_mode(tools, JAVA_ENABLE, JAVA_EVENT_VM_DEATH, NULL) ? NULL : tools;
}

/* Threads that race here each open an environment, since none may wait for another. Any of those will do. */
static __attribute__((noinline)) java_interface connect_to_vm(struct recorder *recorder)
{
    __typeof__(list_vms) list = __atomic_load_n(&list_vms, __ATOMIC_ACQUIRE);
    java_interface vm;
    int32_t count = 0;

    if (!list || list(&vm, 1, &count) || count < 1)
        return NULL;
    const char *jni = jni_environment(vm), *thread = jni ? find_thread_object(jni) : NULL;
    if (!thread || !is_in_native_call(thread) || was_inherited(thread))
        return NULL;
    java_interface tools = open_tools(recorder, vm);
    if (tools) {
        __atomic_store_n(&connection.vm, vm, __ATOMIC_RELAXED);
        __atomic_store_n(&connection.jni_offset, (size_t)(jni - thread), __ATOMIC_RELAXED);
        __atomic_store_n(&connection.owner, recorder, __ATOMIC_RELAXED);
        __atomic_store_n(&connection.tools, tools, __ATOMIC_RELEASE);
    }
    return tools;
}

static java_interface tools_for_this_thread(struct recorder *recorder)
{
    java_interface tools = __atomic_load_n(&connection.tools, __ATOMIC_ACQUIRE);

    if (!tools)
        return connect_to_vm(recorder);
    const char *jni = connection.owner == recorder ? jni_environment(connection.vm) : NULL;
    return jni && is_in_native_call(jni - connection.jni_offset) ? tools : NULL;
}

java_interface java_enter(struct recorder *recorder)
{
    java_interface tools = NULL;

    /* Sequentially consistent with vm_dies(): either it waits for us or we see `closed`. */
    __atomic_add_fetch(&connection.visitors, 1, __ATOMIC_SEQ_CST);
    /* An exit() from native code runs the JVM's destructors, and tells it nothing. */
    if (!__atomic_load_n(&connection.closed, __ATOMIC_SEQ_CST) && !process_is_exiting())
        tools = tools_for_this_thread(recorder);
    if (!tools)
        java_leave();
    return tools;
}

void java_leave(void)
{
    __atomic_sub_fetch(&connection.visitors, 1, __ATOMIC_SEQ_CST);
}
