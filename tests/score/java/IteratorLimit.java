import java.util.ArrayDeque;
import java.util.Deque;

/** Queries read batches through a scan that fetches ahead. The fault does not drain it after a LIMIT. */
public final class IteratorLimit {
    static final class Scan implements AutoCloseable {
        private final Deque<DeviceArray> ahead = new ArrayDeque<>();
        private int unread;

        Scan(int batches) {
            unread = batches;
        }

        DeviceArray next() {
            for (; unread > 0 && ahead.size() < 3; unread--)
                try (DeviceArray compressed = new DeviceArray(Score.score_between(2, 6) * Score.MIB)) {
                    ahead.add(new DeviceArray(Score.score_between(8, 32) * Score.MIB)); // blamed
                }
            return ahead.poll();
        }

        @Override
        public void close() {
            if (!Score.FAULTY)
                ahead.forEach(DeviceArray::close);
            else if (!ahead.isEmpty())
                Score.score_fault_shown();
        }
    }

    static void query() {
        int batches = Score.score_between(4, 20);
        int wanted = Score.score_between(0, 3) == 0 ? Score.score_between(1, 3) : batches;

        try (Scan scan = new Scan(batches); DeviceArray groups = new DeviceArray(24 * Score.MIB)) {
            for (int i = 0; i < wanted; i++)
                try (DeviceArray batch = scan.next(); DeviceArray mask = new DeviceArray(Score.MIB)) {
                    Score.score_point();
                }
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(() -> {
            for (int queries = Score.score_between(40, 100); queries > 0; queries--)
                query();
        });
    }
}
