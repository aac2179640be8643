package fixture;

import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The CUDA driver through JNI, and Java's own account of where each allocation was made. */
final class Device {
    private static final Map<Long, String> NOTED = new TreeMap<>();

    static {
        System.loadLibrary("device");
    }

    static native long allocate(long size);
    static native void free(long block);
    static native void allocateInCriticalRegion(byte[] array, long size);
    static native void allocateWhileThrowing(long size);
    static native void allocateOnNativeThread(long size);
    static native int allocateInChild(long size);
    static native void churnUnderLock();
    static native void takeLockAtExit();

    /** Returns size, having noted the caller's stack under it. */
    static synchronized long noted(long size) {
        NOTED.put(size, Stream.of(new Throwable().getStackTrace()).skip(1)
                .map(frame -> String.format("[\"%s.%s\", \"%s\", %d]", frame.getClassName(),
                        frame.getMethodName(), frame.getFileName(), Math.max(frame.getLineNumber(), 0)))
                .collect(Collectors.joining(", ", "[", "]")));
        return size;
    }

    static synchronized void printNoted() {
        System.out.println(NOTED.entrySet().stream()
                .map(entry -> "\"" + entry.getKey() + "\": " + entry.getValue())
                .collect(Collectors.joining(", ", "{", "}")));
    }
}
