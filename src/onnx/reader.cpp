#include "onnx/reader.hpp"

#include <fmt/core.h>

#include "dimwise/core/error.hpp"
#include "graph/builder.hpp"
#include "onnx/file_kind.hpp"
#include "onnx/graphs.hpp"
#include "onnx/wire.hpp"
#include "platform/input_file.hpp"

namespace dimwise::onnx {
namespace {

class ModelReader {
 public:
  ModelReader(Contents contents, std::string_view label)
      : contents_(std::make_shared<Contents>(std::move(contents))),
        bytes_(contents_->image.bytes()),
        label_(label) {}

  ModelFile read() && {
    read_outline();
    if (graph_.empty()) fail_incomplete(size() + 2, "before its graph");
    if (model_.ir_version <= 0) fail_unrecognised();
    if (!has_opset_) {
      // Opset imports came with IR version 3, and are written after the graph.
      if (model_.ir_version >= 3) fail_incomplete(size() + 4, "before its opset imports");
      builder_.import_opset("", 1);
    }
    if (size() > platform::max_model_bytes) {
      builder_.report(Severity::error, "model-too-large", graph::none,
                      "the file is larger than the 2 GiB that protobuf can load: save the weights "
                      "as external data");
    }
    try {
      GraphReader(builder_, *contents_).read(graph_, functions_);
    } catch (const protozero::exception&) {
      fail_corrupt();
    }
    model_.storage.push_back(contents_);
    return {std::move(builder_).finish(), contents_, contents_->file.lock()};
  }

 private:
  [[nodiscard]] std::size_t size() const { return bytes_.size(); }

  // The fields of the ModelProto itself. Only here can a download have been cut short.
  void read_outline() {
    Message message = open_message(bytes_);
    std::string_view rest;
    try {
      while (rest = bytes_.substr(size() - message.length()), message.next()) {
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
  static std::uint64_t least_field_size(std::string_view rest) {
    const char* next = rest.data();
    const char* const end = next + rest.size();
    try {
      const auto key = static_cast<std::uint32_t>(protozero::decode_varint(&next, end));
      if (key == bytes_field(key >> 3U)) {
        const auto length = static_cast<std::uint32_t>(protozero::decode_varint(&next, end));
        return static_cast<std::uint64_t>(next - rest.data()) + length;
      }
    } catch (const protozero::exception&) {
      return rest.size() + 1;
    }
    return rest.size() + 1;
  }

  /// Every writer puts the IR version first, and it is a small number.
  void require_model_start() const {
    constexpr int highest_plausible_version = 63;
    const bool is_plausible = bytes_ == "\x08" || (model_.ir_version > 0 &&
                                                   model_.ir_version <= highest_plausible_version);
    if (!is_plausible || !explain_other_format(bytes_).empty()) fail_unrecognised();
  }

  [[noreturn]] void fail_unrecognised() const {
    const std::string_view known = explain_other_format(bytes_);
    throw Error("not-a-model",
                fmt::format("{} {}", label_,
                            known.empty() ? "is not an ONNX model: it does not hold an IR version "
                                            "and a graph (if it holds weights, name the .onnx file "
                                            "beside it)"
                                          : known));
  }

  [[noreturn]] void fail_incomplete(std::uint64_t expected, std::string_view where) const {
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

  std::shared_ptr<Contents> contents_;
  std::string_view bytes_;
  std::string_view label_;
  graph::Builder builder_;
  graph::Model& model_ = builder_.model();
  std::vector<std::string_view> graph_;
  std::vector<std::string_view> functions_;
  bool has_opset_ = false;
};

}  // namespace

ModelFile read_file(const std::string& path) {
  const std::string label = path == "-" ? "standard input" : fmt::format("'{}'", path);
  const auto file = platform::InputFile::open_model(path, label);
  Contents contents{.image = Image(*file), .file = file};
  if (!file->is_in_memory()) {
    contents.directory = platform::real_path(platform::folder_of(path));
    if (!contents.directory.empty() && !contents.directory.ends_with('/'))
      contents.directory += '/';
    contents.real_directory = platform::folder_of(platform::real_path(path));
  }
  ModelFile read = ModelReader(std::move(contents), label).read();
  // Or else the external constants may be those of a later model.
  file->require_unchanged();
  return read;
}

ModelFile read_bytes(std::string bytes) {
  const auto file = std::make_shared<const platform::InputFile>(std::move(bytes));
  return ModelReader({.image = Image(*file), .file = file}, "the given data").read();
}

ModelFile read_again(Contents contents) {
  return ModelReader(std::move(contents), "the snapshot's model").read();
}

}  // namespace dimwise::onnx
