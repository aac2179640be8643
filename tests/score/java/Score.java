import com.sun.jna.Native;

/** score.h for Java. */
final class Score {
    static {
        Native.register("score");
    }

    static final long MIB = 1 << 20;
    static final boolean FAULTY = score_faulty() != 0;

    static native byte score_faulty();
    static native int score_between(int low, int high);
    static native void score_fault_shown();
    static native void score_point();
    static native int score_threads();
    static native void score_expect_workers(int count);
    static native void score_worker_begins(int worker);
    static native void score_worker_ends();

    /** Runs the work on each worker, and waits for them. An exception ends the process with status 1. */
    static void onThreads(Runnable work) throws InterruptedException {
        Thread[] threads = new Thread[score_threads()];

        if (threads.length == 1) {
            work.run();
            return;
        }
        score_expect_workers(threads.length);
        for (int i = 0; i < threads.length; i++) {
            int worker = i;
            threads[i] = new Thread(() -> {
                score_worker_begins(worker);
                work.run();
                score_worker_ends();
            }, "worker-" + i);
            threads[i].setUncaughtExceptionHandler((thread, error) -> {
                error.printStackTrace();
                System.exit(1);
            });
            threads[i].start();
        }
        for (Thread thread : threads)
            thread.join();
    }
}
