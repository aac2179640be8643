import java.util.ArrayList;
import java.util.List;

/**
 * Arrays belong to a manager and go when it is closed. A result belongs to the manager of its left operand.
 * The fault puts the model's array on the left, so the result outlives its request.
 */
public final class ParentManager {
    static final class Manager implements AutoCloseable {
        private final List<DeviceArray> arrays = new ArrayList<>();

        Tensor allocateTensor(long bytes) {
            arrays.add(new DeviceArray(bytes));
            return new Tensor(this, bytes);
        }

        @Override
        public void close() {
            arrays.forEach(DeviceArray::close);
        }
    }

    record Tensor(Manager manager, long bytes) {
        Tensor combineWith(Tensor other, long resultBytes) {
            return manager.allocateTensor(resultBytes);
        }
    }

    static void predict(Tensor positions, List<Tensor> layers) {
        try (Manager request = new Manager()) {
            long bytes = 3072L * Score.score_between(8, 512);
            Tensor tokens = request.allocateTensor(bytes);
            Tensor left = Score.FAULTY ? positions : tokens, right = Score.FAULTY ? tokens : positions;
            Tensor embedded = left.combineWith(right, bytes); // blamed
            Tensor hidden = tokens.combineWith(embedded, bytes);

            for (Tensor layer : layers)
                hidden = hidden.combineWith(layer, bytes);
        }
        Score.score_fault_shown();
    }

    static void serve() {
        try (Manager model = new Manager()) {
            Tensor positions = model.allocateTensor(3072 * 512);
            List<Tensor> layers = new ArrayList<>();

            for (int i = 0; i < 6; i++)
                layers.add(model.allocateTensor(27 * Score.MIB));
            for (int requests = Score.score_between(100, 200); requests > 0; requests--)
                predict(positions, layers);
        }
    }

    public static void main(String[] arguments) throws InterruptedException {
        Score.onThreads(ParentManager::serve);
    }
}
