import com.sun.jna.Pointer;

/**
 * A training loop that leaks one buffer a step. FixedTraining is the same loop without the leak. With Debian's
 * libjna-java, this runs it from the checkout's top folder:
 *
 * <pre>
 * cd samples/java && javac -cp /usr/share/java/jna.jar -d /tmp/training *.java
 * gputrace run --check -- java -cp /usr/share/java/jna.jar:/tmp/training LeakyTraining
 * </pre>
 */
public final class LeakyTraining {
    private static final int WEIGHTS = 4096;
    private static final long BYTES = (long) WEIGHTS * Float.BYTES;

    static void step(Device device, float[] weights) {
        float[] gradient = new float[WEIGHTS];
        Pointer batch = OpenCL.clCreateBuffer(device.context, OpenCL.MEM_READ_WRITE, BYTES, null, null);
        Pointer gradients = OpenCL.clCreateBuffer(device.context, OpenCL.MEM_READ_WRITE, BYTES, null, null);

        // The copies stand in for a kernel.
        device.write(batch, weights);
        device.write(gradients, weights);
        device.read(gradients, gradient);
        for (int i = 0; i < WEIGHTS; i++)
            weights[i] -= 0.01f * (gradient[i] - 1);
        OpenCL.check(OpenCL.clReleaseMemObject(batch));
    }

    static void train(int steps) {
        float[] weights = new float[WEIGHTS];

        try (Device device = new Device()) {
            for (int i = 0; i < steps; i++)
                step(device, weights);
        }
        System.out.printf("trained for %d steps%n", steps);
    }

    public static void main(String[] arguments) throws InterruptedException {
        int steps = arguments.length > 0 ? Integer.parseInt(arguments[0]) : 1000;
        Thread trainer = new Thread(() -> train(steps), "training-worker-0");

        trainer.start();
        trainer.join();
    }
}
