import java.lang.ref.Cleaner;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;

/**
 * Leaves its arrays to a Cleaner, and asks for a collection now and then. The fault keeps each step's scores
 * reachable from a listener that is never removed.
 */
public final class LeftToCleaner {
    private static final Cleaner CLEANER = Cleaner.create();
    private static final Queue<Runnable> LISTENERS = new ConcurrentLinkedQueue<>();

    static void step(long bytes) {
        new DeviceArray(4 * bytes, CLEANER);
        DeviceArray scores = new DeviceArray(bytes, CLEANER); // blamed
        Runnable listener = scores::close;

        LISTENERS.add(listener);
        if (Score.FAULTY)
            Score.score_fault_shown();
        else
            LISTENERS.remove(listener);
    }

    /** The wait stands for the work during which the Cleaner's thread catches up. */
    static void collect() {
        System.gc();
        try {
            Thread.sleep(5);
        } catch (InterruptedException interruption) {
            Thread.currentThread().interrupt();
        }
    }

    static void train() {
        long bytes = Score.score_between(1, 4) * Score.MIB;
        int steps = Score.score_between(100, 200);
        int interval = Score.score_between(10, 20) * Score.score_threads();

        for (int step = 1; step <= steps; step++) {
            step(bytes);
            if (step % interval == 0)
                collect();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(LeftToCleaner::train);
    }
}
