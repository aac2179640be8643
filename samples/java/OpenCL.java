import com.sun.jna.Native;
import com.sun.jna.Pointer;
import com.sun.jna.ptr.IntByReference;
import com.sun.jna.ptr.PointerByReference;

/** The few OpenCL calls that the training loop needs, bound through JNA. */
final class OpenCL {
    static final long DEVICE_TYPE_ALL = 0xFFFFFFFFL;
    static final long MEM_READ_WRITE = 1;
    static final int BLOCKING = 1;

    static {
        Native.register("libOpenCL.so.1");
    }

    static native int clGetPlatformIDs(int most, PointerByReference platform, Pointer count);
    static native int clGetDeviceIDs(Pointer platform, long type, int most, PointerByReference device,
            Pointer count);
    static native Pointer clCreateContext(Pointer properties, int count, PointerByReference devices,
            Pointer notify, Pointer data, IntByReference status);
    static native Pointer clCreateCommandQueue(Pointer context, Pointer device, long properties,
            IntByReference status);
    static native Pointer clCreateBuffer(Pointer context, long flags, long size, Pointer host,
            IntByReference status);
    static native int clEnqueueWriteBuffer(Pointer queue, Pointer buffer, int blocking, long offset,
            long size, float[] values, int waitCount, Pointer waitList, Pointer event);
    static native int clEnqueueReadBuffer(Pointer queue, Pointer buffer, int blocking, long offset, long size,
            float[] values, int waitCount, Pointer waitList, Pointer event);
    static native int clReleaseMemObject(Pointer buffer);
    static native int clReleaseCommandQueue(Pointer queue);
    static native int clReleaseContext(Pointer context);

    static void check(int status) {
        if (status != 0)
            throw new IllegalStateException("OpenCL error " + status);
    }
}
