import com.sun.jna.Native;
import java.lang.ref.Cleaner;

/** Device memory that goes when it is closed. With a Cleaner, it also goes once it is unreachable. */
final class DeviceArray implements AutoCloseable {
    static {
        Native.register("libcudart.so.13");
    }

    private static native int cudaMalloc(long[] address, long bytes);
    private static native int cudaFree(long address);

    private final Runnable free;

    DeviceArray(long bytes, Cleaner cleaner) {
        long[] address = new long[1];

        Score.score_point();
        if (cudaMalloc(address, bytes) != 0)
            throw new OutOfMemoryError("out of device memory");
        Runnable action = () -> cudaFree(address[0]);
        free = cleaner == null ? action : cleaner.register(this, action)::clean;
    }

    DeviceArray(long bytes) {
        this(bytes, null);
    }

    @Override
    public void close() {
        free.run();
    }
}
