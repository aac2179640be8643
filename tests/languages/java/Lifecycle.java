package fixture;

import java.util.concurrent.CountDownLatch;

/** Forks, then ends in the way named while threads allocate under a lock that an exit handler needs. */
public final class Lifecycle {
    static void spin(int levels, CountDownLatch running) {
        if (levels > 0)
            spin(levels - 1, running);
        Device.churnUnderLock();
        running.countDown();
        while (true)
            Device.churnUnderLock();
    }

    public static void main(String[] arguments) throws Exception {
        CountDownLatch running = new CountDownLatch(8);
        // Before this process's first GPU call, and after it.
        int status = Device.allocateInChild(1000);
        Device.free(Device.allocate(64));
        if (status != 0 || Device.allocateInChild(1000) != 0)
            throw new AssertionError("a child failed");
        Device.takeLockAtExit();
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            Device.allocate(Device.noted(2000));
            Device.printNoted();
        }));
        for (long index = running.getCount(); index > 0; index--) {
            Thread thread = new Thread(() -> spin(100, running));
            thread.setDaemon(true);
            thread.start();
        }
        running.await();
        // Safepoints in a row keep threads waiting to enter the VM as it dies.
        Thread stopper = new Thread(() -> {
            while (true)
                Thread.getAllStackTraces();
        });
        stopper.setDaemon(true);
        stopper.start();
        Thread.sleep(20);
        if (arguments[0].equals("exit"))
            System.exit(7);
    }
}
