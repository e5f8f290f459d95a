// Guards an ONNX Runtime session of an image model: a bad size is refused before the run, with its
// reason, and the output's buffer is allocated ahead of it.
//
//     guarded_session examples/unet.onnx 32x48 100x48
#include <onnxruntime_cxx_api.h>

#include <array>
#include <cstdint>
#include <dimwise/model.hpp>
#include <exception>
#include <functional>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <vector>

namespace {

using Shape = std::span<const std::int64_t>;

std::size_t element_count(Shape shape) {
  return static_cast<std::size_t>(
      std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies{}));
}

class GuardedSession {
 public:
  GuardedSession(const Ort::Env& environment, const std::string& path)
      : analysis_(dimwise::analyze(path)),
        guard_(analysis_),
        input_(analysis_.inputs().at(0).name),
        output_(analysis_.outputs().at(0).name),
        session_(environment, path.c_str(), Ort::SessionOptions()) {}

  /// Throws a dimwise::GuardError for an image that the model cannot take.
  std::string run(std::vector<float>& pixels, Shape shape) {
    dimwise::Bindings sizes;
    const dimwise::TensorRef image{input_, dimwise::DType::float32, shape, pixels.size()};
    if (const auto error = guard_.check_inputs({&image, 1}, sizes))
      throw dimwise::GuardError(*error);

    const dimwise::Dims predicted = guard_.output_shape(output_, sizes).value();
    std::vector<float> result(element_count(predicted));
    const Ort::Value input = tensor_over(pixels, shape);
    Ort::Value output = tensor_over(result, predicted);
    const char* const input_name = input_.c_str();
    const char* const output_name = output_.c_str();
    session_.Run(Ort::RunOptions(), &input_name, &input, 1, &output_name, &output, 1);

    const auto info = output.GetTensorTypeAndShapeInfo();
    const std::vector<std::int64_t> actual = info.GetShape();
    const dimwise::TensorRef given{output_, dimwise::dtype_from_onnx(info.GetElementType()),
                                   actual};
    if (const auto error = guard_.check_outputs({&given, 1}, sizes))
      throw dimwise::GuardError(*error);

    std::string text;
    for (const std::int64_t size : actual)
      text += (text.empty() ? "" : ", ") + std::to_string(size);
    return output_ + " [" + text + "]";
  }

 private:
  static Ort::Value tensor_over(std::vector<float>& data, Shape shape) {
    const auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    return Ort::Value::CreateTensor(memory, data.data(), data.size(), shape.data(), shape.size());
  }

  dimwise::Analysis analysis_;
  dimwise::Guard guard_;
  std::string input_;
  std::string output_;
  Ort::Session session_;
};

void try_size(GuardedSession& session, const std::string& size) {
  const std::array<std::int64_t, 4> shape{1, 3, std::stoll(size),
                                          std::stoll(size.substr(size.find('x') + 1))};
  std::vector<float> pixels(element_count(shape), 0.5F);
  std::cout << size << ": ";
  try {
    std::cout << session.run(pixels, shape) << '\n';
  } catch (const dimwise::GuardError& error) {
    std::cout << "refused (" << error.code() << "): " << error.what() << '\n';
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() < 2) {
    std::cerr << "usage: guarded_session MODEL HEIGHTxWIDTH...\n";
    return 2;
  }
  try {
    const Ort::Env environment(ORT_LOGGING_LEVEL_ERROR);
    GuardedSession session(environment, words[0]);
    for (const std::string& size : std::span(words).subspan(1)) try_size(session, size);
  } catch (const std::exception& error) {
    std::cerr << "error: " << error.what() << '\n';
    return 1;
  }
}
