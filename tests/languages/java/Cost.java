package fixture;

import java.lang.management.ManagementFactory;

/** Prints the CPU nanoseconds of one allocation and its free, with 20 Java frames on the stack. */
public final class Cost {
    // Beside descend's own: main, measure and the native method.
    private static final int LEVELS = 20 - 3;
    private static final int PAIRS = 40_000;

    static long measure() {
        long start = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        for (int pair = 0; pair < PAIRS; pair++)
            Device.free(Device.allocate(4096));
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - start;
    }

    static long descend(int levels) {
        return levels > 1 ? descend(levels - 1) : measure();
    }

    public static void main(String[] arguments) {
        descend(LEVELS);
        System.out.println((double) descend(LEVELS) / PAIRS);
    }
}
