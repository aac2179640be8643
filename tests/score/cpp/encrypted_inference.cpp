// A network is evaluated on encrypted inputs. Ciphertexts shrink at each level, and a rotation's key is made
// when it is first needed. The fault drops a product's third polynomial with release() in place of reset().
#include "../support/device_buffer.h"
#include <map>
#include <memory>

constexpr size_t LIMB = 256 * KIB;

struct Ciphertext {
    int level;
    std::unique_ptr<DeviceBuffer> pair, third;
};

static Ciphertext at_level(int level)
{
    return {level, std::make_unique<DeviceBuffer>(2 * level * LIMB), nullptr};
}

class Evaluator
{
  public:
    explicit Evaluator(int levels) : key_bytes(6 * levels * LIMB), relinearization_key(key_bytes)
    {
    }

    Ciphertext rotate(const Ciphertext &input, int step)
    {
        rotation_keys.try_emplace(step, key_bytes);
        DeviceBuffer digits(3 * input.level * LIMB);
        return at_level(input.level);
    }

    Ciphertext square(const Ciphertext &input)
    {
        Ciphertext product = at_level(input.level);
        product.third = std::make_unique<DeviceBuffer>(input.level * LIMB); // blamed
        relinearize(product);
        return at_level(product.level - 1);
    }

  private:
    void relinearize(Ciphertext &product)
    {
        DeviceBuffer digits(3 * product.level * LIMB);
        if (score_faulty())
            product.third.release();
        else
            product.third.reset();
    }

    size_t key_bytes;
    DeviceBuffer relinearization_key;
    std::map<int, DeviceBuffer> rotation_keys;
};

static void classify(int worker)
{
    int layers = score_between(3, 6), levels = 2 * layers + 2;
    Evaluator evaluator(levels);

    for (int inputs = score_between(10, 24); inputs > 0; inputs--) {
        Ciphertext activations = at_level(levels);
        for (int layer = 0; layer < layers; layer++) {
            for (int step = 1; step <= 32; step *= 2)
                activations = evaluator.rotate(activations, step * (layer + 1));
            activations = evaluator.square(at_level(activations.level - 1));
        }
        score_fault_shown();
    }
}

int main()
{
    score_on_threads(classify);
}
