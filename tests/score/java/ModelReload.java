import java.util.ArrayList;
import java.util.List;

/** A service loads a new model now and then. The fault never closes the old one. */
public final class ModelReload {
    static List<DeviceArray> load() {
        List<DeviceArray> layers = new ArrayList<>();

        for (int i = 0; i < 12; i++)
            layers.add(new DeviceArray(8 * Score.MIB)); // blamed
        return layers;
    }

    static void serve() {
        List<DeviceArray> model = load();

        for (int reloads = Score.score_between(6, 12); reloads > 0; reloads--) {
            for (int requests = Score.score_between(10, 30); requests > 0; requests--)
                new DeviceArray(2 * Score.MIB).close();
            List<DeviceArray> next = load();
            if (Score.FAULTY)
                Score.score_fault_shown();
            else
                model.forEach(DeviceArray::close);
            model = next;
        }
        model.forEach(DeviceArray::close);
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(ModelReload::serve);
    }
}
