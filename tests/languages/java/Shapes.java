package fixture;

import static fixture.Device.allocate;
import static fixture.Device.noted;

import java.util.List;

/** Leaks blocks, of a size of their own, from each shape of Java stack. */
public final class Shapes {
    static final class Holder {
        static {
            allocate(noted(3));
        }

        Holder() {
            allocate(noted(4));
        }
    }

    static void reflected() {
        allocate(noted(6));
    }

    static void descend(int levels, long size) {
        if (levels > 0)
            descend(levels - 1, size);
        else
            allocate(noted(size));
    }

    public static void main(String[] arguments) throws Exception {
        allocate(noted(1));
        allocate(noted(2));
        new Holder();
        List.of(5L).forEach(size -> allocate(noted(size)));
        // Often enough for the JVM to replace its reflection glue.
        for (int call = 0; call < 200; call++)
            Shapes.class.getDeclaredMethod("reflected").invoke(null);
        Device.allocateInCriticalRegion(new byte[16], noted(7));
        try {
            Device.allocateWhileThrowing(noted(8));
            throw new AssertionError("the exception was lost");
        } catch (IllegalStateException expected) {
            descend(500, 9);
        }
        Device.allocateOnNativeThread(10);
        Thread named = new Thread(() -> allocate(noted(11)), "a name longer than the kernel's");
        named.start();
        named.join();
        Device.printNoted();
    }
}
