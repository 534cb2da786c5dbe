// A C++ program that uses an installed Tallow on the model of examples/tiny.
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

#include <tallow.h>

using Tensor = std::unique_ptr<tallow_tensor, decltype(&tallow_tensor_release)>;

static void check(tallow_status status) {
    if (status != TALLOW_OK) {
        throw std::runtime_error(tallow_last_error());
    }
}

int main() {
    std::vector<float> features = {1, 2, 3};
    const std::vector<int64_t> shape = {1, 3};
    tallow_feed feed = {"features", nullptr};
    check(tallow_tensor_wrap(TALLOW_FLOAT32, 2, shape.data(), features.data(), &feed.tensor));
    const Tensor input(feed.tensor, tallow_tensor_release);

    tallow_tensor *result = nullptr;
    check(tallow_run(tallow_from_path("model.onnx"), nullptr, &feed, 1, nullptr, 1, &result));
    const Tensor output(result, tallow_tensor_release);

    const void *data = nullptr;
    check(tallow_tensor_read(output.get(), &data));
    const auto *scores = static_cast<const float *>(data);
    std::cout << scores[0] << ' ' << scores[1] << '\n';
}
