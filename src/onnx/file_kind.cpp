#include "onnx/file_kind.hpp"

#include <algorithm>
#include <array>

namespace dimwise::onnx {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view pytorch =
    "is a PyTorch file or another pickle, not an ONNX model: export the model with "
    "torch.onnx.export";

struct Signature {
  std::size_t offset;
  std::string_view magic;
  std::string_view explanation;
};

constexpr auto signatures = std::to_array<Signature>({
    {0, "\x1f\x8b", "is a gzip file, not an ONNX model: unpack it with gunzip first"},
    {0, "PK\3\4", "is a zip archive, not an ONNX model: unzip it and name the .onnx file in it"},
    {0, "\xfd\x37zXZ", "is an xz file, not an ONNX model: unpack it with unxz first"},
    {0, "\x28\xb5\x2f\xfd", "is a zstd file, not an ONNX model: unpack it with unzstd first"},
    {0, "BZh", "is a bzip2 file, not an ONNX model: unpack it with bunzip2 first"},
    {257, "ustar", "is a tar archive, not an ONNX model: unpack it and name the .onnx file in it"},
    {4, "ORTM",
     "is in ONNX Runtime's own .ort format, not ONNX: use the .onnx file that it was converted "
     "from"},
    {4, "TFL3", "is a TFLite model, not an ONNX model: convert it, for example with tf2onnx"},
    {0, "GGUF",
     "is a GGUF file, which holds weights and no graph: export the original model to ONNX"},
    {0, "\x89HDF",
     "is an HDF5 file, as Keras saves, not an ONNX model: convert it, for example with tf2onnx"},
    {0, "\x93NUMPY", "is a NumPy array, not an ONNX model: name the .onnx file instead"},
    {0, "\x80\2", pytorch},
    {0, "\x80\3", pytorch},
    {0, "\x80\4", pytorch},
    {0, "\x80\5", pytorch},
});

bool holds_at(std::string_view bytes, std::size_t offset, std::string_view magic) {
  return bytes.size() >= offset && bytes.substr(offset).starts_with(magic);
}

bool mentions(std::string_view bytes, std::string_view word) {
  return bytes.find(word) != std::string_view::npos;
}

std::string_view explain_text(std::string_view head) {
  const auto is_control = [](char c) {
    return static_cast<unsigned char>(c) < ' ' && !mentions("\t\r\n", {&c, 1});
  };
  if (std::any_of(head.begin(), head.end(), is_control)) return {};
  if (head.starts_with("\xef\xbb\xbf")) head.remove_prefix(3);
  head.remove_prefix(std::min(head.find_first_not_of(" \t\r\n"), head.size()));

  if (mentions(head, "ir_version") || mentions(head, "irVersion")) {
    return "is an ONNX model written as text, and only the binary form can be read: convert it "
           "with onnx.load and onnx.save";
  }
  if (head.starts_with('<')) {
    return "is an HTML or XML page, not an ONNX model: download the file itself, not the page "
           "about "
           "it (on Hugging Face, /resolve/ in place of /blob/)";
  }
  if (head.starts_with('{'))
    return "is a JSON file, not an ONNX model: name the .onnx file instead";
  return "is a text file, not an ONNX model: name the .onnx file instead";
}

}  // namespace

bool is_lfs_pointer(std::string_view bytes) { return bytes.starts_with("version https://git-lfs"); }

std::string_view explain_other_format(std::string_view bytes) {
  const std::string_view head = bytes.substr(0, 512);
  if (head.empty()) return "is empty, not an ONNX model: download or export it again";
  if (is_lfs_pointer(head)) {
    return "is a Git LFS pointer, not the model itself: run `git lfs pull` to fetch it";
  }
  if (head.starts_with("PK") && (mentions(head, ".pkl") || mentions(head, "/data/")))
    return pytorch;
  // The length of a JSON header, in eight bytes, and then that header.
  if (holds_at(head, 4, "\0\0\0\0{"sv)) {
    return "is a safetensors file, which holds weights and no graph: export the model to ONNX, for "
           "example with `optimum-cli export onnx`";
  }
  for (const Signature& signature : signatures) {
    if (holds_at(head, signature.offset, signature.magic)) return signature.explanation;
  }
  return explain_text(head);
}

}  // namespace dimwise::onnx
