#include "onnx/reader.hpp"

#include <fmt/core.h>

#include "dimwise/core/error.hpp"
#include "graph/builder.hpp"
#include "onnx/file_kind.hpp"
#include "onnx/files.hpp"
#include "onnx/graphs.hpp"
#include "onnx/wire.hpp"

namespace dimwise::onnx {
namespace {

class ModelReader {
 public:
  ModelReader(FileContents file, std::string_view label) : file_(std::move(file)), label_(label) {}

  graph::Model read() && {
    read_outline();
    if (graph_.empty()) fail_incomplete(size() + 2, "before its graph");
    if (model_.ir_version <= 0) fail_unrecognised();
    if (!has_opset_) {
      // Opset imports came with IR version 3, and are written after the graph.
      if (model_.ir_version >= 3) fail_incomplete(size() + 4, "before its opset imports");
      builder_.import_opset("", 1);
    }
    if (size() > max_model_bytes) {
      builder_.report(Severity::error, "model-too-large", graph::none,
                      "the file is larger than the 2 GiB that protobuf can load: save the weights "
                      "as external data");
    }
    try {
      GraphReader(builder_, file_.directory).read(graph_, functions_);
    } catch (const protozero::exception&) {
      fail_corrupt();
    }
    if (file_.is_mapped) model_.mapped_file = file_.bytes;
    model_.storage.push_back(file_.owner);
    return std::move(builder_).finish();
  }

 private:
  [[nodiscard]] std::size_t size() const { return file_.bytes.size(); }

  // The fields of the ModelProto itself. Only here can a download have been cut short.
  void read_outline() {
    Message message = open_message(file_.bytes);
    std::string_view rest;
    try {
      while (rest = file_.bytes.substr(size() - message.length()), message.next()) {
        read_field(message);
        graph::limits::graphs.check(functions_.size());
        graph::limits::model_fields.check(graph_.size() + model_.metadata.size());
      }
    } catch (const protozero::end_of_buffer_exception&) {
      fail_incomplete(size() - rest.size() + least_field_size(rest), "in the middle of a field");
    } catch (const protozero::exception&) {
      fail_corrupt();
    }
  }

  void read_field(Message& message) {
    switch (message.tag_and_type()) {
      case varint_field(1): model_.ir_version = message.get_int64(); break;
      case bytes_field(2): model_.producer = take_bytes(message); break;
      case bytes_field(3): model_.producer_version = take_bytes(message); break;
      case bytes_field(7): graph_.push_back(take_bytes(message)); break;
      case bytes_field(8):
        read_opset(builder_, take_bytes(message));
        has_opset_ = true;
        break;
      case bytes_field(14): {
        const auto [key, value] = read_entry(take_bytes(message));
        model_.metadata.push_back({key, value});
        break;
      }
      case bytes_field(25): functions_.push_back(take_bytes(message)); break;
      // A TensorProto begins like a model, with its first size, and goes on with its type.
      case varint_field(2): fail_unrecognised();
      default: message.skip();
    }
  }

  /// How long the field that `rest` begins and does not finish must at least be.
  static std::size_t least_field_size(std::string_view rest) {
    const char* next = rest.data();
    const char* const end = next + rest.size();
    try {
      const auto key = static_cast<std::uint32_t>(protozero::decode_varint(&next, end));
      if (key == bytes_field(key >> 3U)) {
        const auto length = static_cast<std::uint32_t>(protozero::decode_varint(&next, end));
        return static_cast<std::size_t>(next - rest.data()) + length;
      }
    } catch (const protozero::exception&) {
      return rest.size() + 1;
    }
    return rest.size() + 1;
  }

  /// Every writer puts the IR version first, and it is a small number.
  void require_model_start() const {
    constexpr int highest_plausible_version = 63;
    const bool is_plausible =
        file_.bytes == "\x08" ||
        (model_.ir_version > 0 && model_.ir_version <= highest_plausible_version);
    if (!is_plausible || !explain_other_format(file_.bytes).empty()) fail_unrecognised();
  }

  [[noreturn]] void fail_unrecognised() const {
    const std::string_view known = explain_other_format(file_.bytes);
    throw Error("not-a-model",
                fmt::format("{} {}", label_,
                            known.empty() ? "is not an ONNX model: it does not hold an IR version "
                                            "and a graph (if it holds weights, name the .onnx file "
                                            "beside it)"
                                          : known));
  }

  [[noreturn]] void fail_incomplete(std::size_t expected, std::string_view where) const {
    require_model_start();
    if (expected <= size()) fail_corrupt();
    throw Error("truncated-file",
                fmt::format("{} is truncated: it ends {}, with {} bytes found and at least {} "
                            "expected; download it again",
                            label_, where, size(), expected));
  }

  [[noreturn]] void fail_corrupt() const {
    require_model_start();
    throw Error("corrupt-file",
                fmt::format("{} begins like an ONNX model but is damaged: its protobuf encoding is "
                            "invalid; download or export it again",
                            label_));
  }

  FileContents file_;
  std::string_view label_;
  graph::Builder builder_;
  graph::Model& model_ = builder_.model();
  std::vector<std::string_view> graph_;
  std::vector<std::string_view> functions_;
  bool has_opset_ = false;
};

}  // namespace

ModelFile read_with_contents(const std::string& path) {
  const std::string label = path == "-" ? "standard input" : fmt::format("'{}'", path);
  const FileContents contents = open_model_file(path, label);
  return {ModelReader(contents, label).read(), contents};
}

ModelFile read_with_contents(FileContents contents) {
  return {ModelReader(contents, "the given data").read(), std::move(contents)};
}

graph::Model read_file(const std::string& path) { return read_with_contents(path).model; }

graph::Model read_bytes(std::string bytes, const std::string& data_directory) {
  FileContents file = hold_bytes(std::move(bytes));
  file.directory = data_directory;
  return read_with_contents(std::move(file)).model;
}

}  // namespace dimwise::onnx
