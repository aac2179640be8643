package fixture;

import java.lang.ref.Cleaner;
import java.util.concurrent.Semaphore;

/** Leaves its blocks to a "cleaner" or a "finalizer", or frees them "promptly". */
public final class LateFrees {
    private static final int ROUNDS = 8;
    private static final int BLOCKS = 40;
    private static final Semaphore FREED = new Semaphore(0);

    static void free(long block) {
        Device.free(block);
        FREED.release();
    }

    static final class Finalized {
        private final long block;

        Finalized(long block) {
            this.block = block;
        }

        @Override
        @SuppressWarnings({"deprecation", "removal"})
        protected void finalize() {
            free(block);
        }
    }

    static void step(String way, Cleaner cleaner) {
        long block = Device.allocate(1 << 20);
        switch (way) {
            case "cleaner" -> cleaner.register(new Object(), () -> free(block));
            case "finalizer" -> new Finalized(block);
            default -> free(block);
        }
    }

    public static void main(String[] arguments) throws Exception {
        Cleaner cleaner = Cleaner.create();
        for (int round = 0; round < ROUNDS; round++) {
            for (int block = 0; block < BLOCKS; block++)
                step(arguments[0], cleaner);
            System.gc();
            FREED.acquire(BLOCKS);
        }
    }
}
