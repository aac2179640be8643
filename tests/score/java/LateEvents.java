import java.util.HashMap;
import java.util.Map;

/** A stream job sums events in windows of time. The fault lets a late batch reopen a window that has fired. */
public final class LateEvents {
    static void aggregate() {
        Map<Integer, DeviceArray> windows = new HashMap<>();
        int lateness = Score.score_between(2, 6), batches = Score.score_between(400, 800), watermark = 0;

        for (int i = 0; i < batches; i++) {
            int now = i / 8;
            int delay = Score.score_between(0, 19) == 0 ? Score.score_between(1, 15) : 0;
            int window = Math.max(0, now - delay);

            if (window < watermark && !Score.FAULTY)
                continue;
            try (DeviceArray batch = new DeviceArray(Score.score_between(1, 4) * Score.MIB)) {
                if (!windows.containsKey(window)) {
                    windows.put(window, new DeviceArray(16 * Score.MIB)); // blamed
                    if (window < watermark)
                        Score.score_fault_shown();
                }
            }
            while (watermark < now - lateness)
                fire(windows, watermark++);
        }
        while (watermark <= batches / 8)
            fire(windows, watermark++);
    }

    static void fire(Map<Integer, DeviceArray> windows, int window) {
        try (DeviceArray sums = windows.remove(window); DeviceArray rows = new DeviceArray(Score.MIB)) {
            Score.score_point();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(LateEvents::aggregate);
    }
}
