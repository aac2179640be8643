import com.sun.jna.Pointer;
import com.sun.jna.ptr.IntByReference;
import com.sun.jna.ptr.PointerByReference;

/** The first OpenCL device, with a context and a queue. */
final class Device implements AutoCloseable {
    final Pointer context;
    private final Pointer queue;

    Device() {
        PointerByReference platform = new PointerByReference();
        PointerByReference device = new PointerByReference();
        IntByReference status = new IntByReference();

        OpenCL.check(OpenCL.clGetPlatformIDs(1, platform, null));
        OpenCL.check(OpenCL.clGetDeviceIDs(platform.getValue(), OpenCL.DEVICE_TYPE_ALL, 1, device, null));
        context = OpenCL.clCreateContext(null, 1, device, null, null, status);
        OpenCL.check(status.getValue());
        queue = OpenCL.clCreateCommandQueue(context, device.getValue(), 0, status);
        OpenCL.check(status.getValue());
    }

    void write(Pointer buffer, float[] values) {
        OpenCL.check(OpenCL.clEnqueueWriteBuffer(queue, buffer, OpenCL.BLOCKING, 0,
                (long) values.length * Float.BYTES, values, 0, null, null));
    }

    void read(Pointer buffer, float[] values) {
        OpenCL.check(OpenCL.clEnqueueReadBuffer(queue, buffer, OpenCL.BLOCKING, 0,
                (long) values.length * Float.BYTES, values, 0, null, null));
    }

    @Override
    public void close() {
        OpenCL.check(OpenCL.clReleaseCommandQueue(queue));
        OpenCL.check(OpenCL.clReleaseContext(context));
    }
}
