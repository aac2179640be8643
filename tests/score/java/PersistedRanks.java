import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/**
 * PageRank persists each iteration's partitions on the device, and the session drops what is left at its end.
 * The fault never unpersists an earlier iteration.
 */
public final class PersistedRanks {
    static List<DeviceArray> iterate(long[] vertices) {
        List<DeviceArray> messages = new ArrayList<>(), ranks = new ArrayList<>();

        for (long count : vertices)
            messages.add(new DeviceArray(count * Score.score_between(40, 60)));
        for (long count : vertices) {
            try (DeviceArray table = new DeviceArray(count * 32)) {
                ranks.add(new DeviceArray(count * 16)); // blamed
            }
        }
        messages.forEach(DeviceArray::close);
        return ranks;
    }

    static void rank() {
        long[] vertices = new long[Score.score_between(8, 16)];
        Deque<List<DeviceArray>> persisted = new ArrayDeque<>();
        List<DeviceArray> edges = new ArrayList<>();

        for (int i = 0; i < vertices.length; i++) {
            vertices[i] = 1000L * Score.score_between(200, 600);
            edges.add(new DeviceArray(vertices[i] * 220));
        }
        for (int iterations = Score.score_between(20, 30); iterations > 0; iterations--) {
            persisted.add(iterate(vertices));
            if (persisted.size() == 1)
                continue;
            if (Score.FAULTY)
                Score.score_fault_shown();
            else
                persisted.remove().forEach(DeviceArray::close);
        }
        persisted.forEach(ranks -> ranks.forEach(DeviceArray::close));
        edges.forEach(DeviceArray::close);
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(PersistedRanks::rank);
    }
}
