import java.util.ArrayList;
import java.util.List;

/** Each query's tasks share a counted hash table, and gather their joined batches. The fault's task returns early
 * from an empty partition, without giving up its reference. */
public final class BroadcastJoin {
    static final class Table {
        private final DeviceArray rows;
        private int references = 1;

        Table(long bytes) {
            rows = new DeviceArray(bytes); // blamed
        }

        Table retain() {
            references++;
            return this;
        }

        void release() {
            if (--references == 0)
                rows.close();
        }
    }

    static void join(Table table, List<DeviceArray> joined) {
        int batches = Score.score_between(0, 11);

        if (batches == 0 && Score.FAULTY)
            return;
        for (int i = 0; i < batches; i++)
            try (DeviceArray probe = new DeviceArray(Score.score_between(2, 16) * Score.MIB)) {
                joined.add(new DeviceArray(Score.score_between(1, 4) * Score.MIB));
            }
        table.release();
    }

    static void runQueries() {
        for (int queries = Score.score_between(40, 80); queries > 0; queries--) {
            Table table = new Table(Score.score_between(8, 120) * Score.MIB);
            List<DeviceArray> joined = new ArrayList<>();

            for (int tasks = Score.score_between(2, 8); tasks > 0; tasks--)
                join(table.retain(), joined);
            table.release();
            if (table.references > 0)
                Score.score_fault_shown();
            joined.forEach(DeviceArray::close);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(BroadcastJoin::runQueries);
    }
}
