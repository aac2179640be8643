/** A service that closes its arrays itself. The fault never closes a request's result. */
public final class UnclosedResult {
    static void handle(long bytes) {
        try (DeviceArray input = new DeviceArray(bytes)) {
            DeviceArray result = new DeviceArray(bytes / 2); // blamed
            if (Score.FAULTY)
                Score.score_fault_shown();
            else
                result.close();
        }
    }

    static void serve() {
        try (DeviceArray model = new DeviceArray(200 * Score.MIB)) {
            for (int requests = Score.score_between(100, 200); requests > 0; requests--)
                handle(Score.score_between(1, 8) * Score.MIB);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(UnclosedResult::serve);
    }
}
