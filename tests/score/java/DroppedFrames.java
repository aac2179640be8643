import java.util.ArrayDeque;
import java.util.Queue;

/** Decoded frames wait in a bounded queue for a detector that stalls at times. The fault drops the oldest frame
 * of a full queue without closing it. */
public final class DroppedFrames {
    static void watch() {
        Queue<DeviceArray> waiting = new ArrayDeque<>();
        int capacity = Score.score_between(4, 16), frames = Score.score_between(400, 900), stall = 0;

        try (DeviceArray weights = new DeviceArray(90 * Score.MIB)) {
            for (int i = 0; i < frames; i++) {
                if (waiting.size() == capacity) {
                    DeviceArray dropped = waiting.remove();

                    if (Score.FAULTY)
                        Score.score_fault_shown();
                    else
                        dropped.close();
                }
                waiting.add(new DeviceArray(6 * Score.MIB)); // blamed
                if (stall > 0)
                    stall--;
                else if (Score.score_between(0, 29) == 0)
                    stall = Score.score_between(3, 25);
                else
                    for (int done = 0; done < 2 && !waiting.isEmpty(); done++)
                        detect(waiting.remove());
            }
            while (!waiting.isEmpty())
                detect(waiting.remove());
        }
    }

    static void detect(DeviceArray frame) {
        try (frame; DeviceArray features = new DeviceArray(24 * Score.MIB)) {
            Score.score_point();
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(DroppedFrames::watch);
    }
}
