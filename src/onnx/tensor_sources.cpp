#include "onnx/tensor_sources.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "onnx/external_data.hpp"

namespace dimwise::onnx {
namespace {

using graph::PieceSink;
using graph::Tensor;

class StreamedSource : public graph::TensorSource {
 public:
  explicit StreamedSource(const Contents& contents) : contents_(contents) {}

  bool load(const Tensor& tensor, std::string& raw) const final {
    std::size_t filled = 0;
    return stream(tensor, [&](std::string_view piece) {
      if (filled + piece.size() <= raw.size()) piece.copy(raw.data() + filled, piece.size());
      filled += piece.size();
      return true;
    });
  }

 protected:
  /// Has `take` go through a part of the image, a window at a time. It says how many bytes of each
  /// it used, or 0 to stop. False if the part is a gap, and the file is closed.
  template <class Take>
  [[nodiscard]] bool for_each_window(std::string_view part, const Take& take) const {
    const auto file = contents_.file.lock();
    if (!file && !contents_.image.holds(part)) return false;
    std::string buffer;
    for (std::size_t used = 1; used > 0 && !part.empty(); part.remove_prefix(used)) {
      const std::string_view window = part.substr(0, graph::piece_bytes);
      used = take(contents_.image.read(window, file.get(), buffer), window.size() == part.size());
    }
    return true;
  }

  [[nodiscard]] const Contents& contents() const { return contents_; }

 private:
  const Contents& contents_;
};

class GapSource final : public StreamedSource {
 public:
  using StreamedSource::StreamedSource;

  [[nodiscard]] bool stream(const Tensor& tensor, const PieceSink& sink) const override {
    return for_each_window(tensor.bytes, [&](std::string_view window, bool /*is_last*/) {
      return sink(window) ? window.size() : 0;
    });
  }
};

/// Decodes varints into elements of `width` bytes, and gives how many bytes they took. Unless the
/// window is the last, it leaves those that may go on in the next.
std::size_t decode_varints(std::string_view window, bool is_last, std::size_t width,
                           std::string& elements) {
  const char* const end = window.data() + window.size();
  const char* const stop = is_last ? end : end - protozero::max_varint_length;
  elements.resize(std::min(graph::piece_bytes, window.size() * width));
  const char* next = window.data();
  std::size_t filled = 0;
  for (; next < stop && filled < elements.size(); filled += width) {
    const std::uint64_t entry = protozero::decode_varint(&next, end);
    std::memcpy(elements.data() + filled, &entry, width);
  }
  elements.resize(filled);
  return static_cast<std::size_t>(next - window.data());
}

class EntrySource final : public StreamedSource {
 public:
  using StreamedSource::StreamedSource;

  [[nodiscard]] bool stream(const Tensor& tensor, const PieceSink& sink) const override {
    const Layout layout = layout_of(tensor.dtype);
    if (layout.entry_bits % 8 != 0) return false;
    const auto width = static_cast<std::size_t>(layout.entry_bits / 8);
    std::int64_t given = 0;
    bool is_wanted = true;
    bool is_sound = true;
    std::string decoded;
    const auto take = [&](std::string_view window, bool is_last) {
      const bool is_plain = layout.has_fixed_entries();
      const std::size_t used =
          is_plain ? window.size() : decode_varints(window, is_last, width, decoded);
      const std::string_view raw = is_plain ? window : decoded;
      given += std::ssize(raw);
      is_sound = raw.size() % width == 0;
      is_wanted = is_sound && sink(raw);
      return is_wanted ? used : 0;
    };
    try {
      for_each_run(tensor.bytes, layout, [&](std::string_view run) {
        if (is_wanted && is_sound && !for_each_window(run, take)) is_sound = false;
      });
    } catch (const protozero::exception&) {
      return false;
    }
    return is_sound && (!is_wanted || given == graph::byte_count(tensor));
  }
};

class ExternalSource final : public StreamedSource {
 public:
  ExternalSource(const Contents& contents, std::string_view location, std::int64_t offset)
      : StreamedSource(contents),
        location_(location),
        offset_(static_cast<std::uint64_t>(offset)) {}

  [[nodiscard]] bool stream(const Tensor& tensor, const PieceSink& sink) const override {
    const auto file = open_data_file(contents(), location_);
    if (!file) return false;
    const auto size = static_cast<std::uint64_t>(graph::byte_count(tensor).value_or(0));
    std::string piece;
    for (std::uint64_t at = 0; at < size; at += piece.size()) {
      piece.resize(
          static_cast<std::size_t>(std::min<std::uint64_t>(graph::piece_bytes, size - at)));
      file->read(offset_ + at, piece);
      if (!sink(piece)) break;
    }
    return true;
  }

 private:
  std::string_view location_;
  std::uint64_t offset_;
};

class SparseSource final : public graph::TensorSource {
 public:
  SparseSource(Tensor values, Tensor indices)
      : values_(std::move(values)), indices_(std::move(indices)) {}

  bool load(const Tensor& tensor, std::string& raw) const override {
    if (dtype_bits(tensor.dtype) % 8 != 0) return false;
    const auto width = static_cast<std::size_t>(dtype_bits(tensor.dtype) / 8);
    std::string buffer;
    const auto values = graph::read_raw(values_, buffer);
    const auto positions = sparse_positions(tensor, indices_);
    if (!values || !positions) return false;
    for (std::size_t i = 0; i < positions->size(); ++i) {
      values->copy(raw.data() + static_cast<std::size_t>((*positions)[i]) * width, width,
                   i * width);
    }
    return true;
  }

  [[nodiscard]] const Tensor* sparse_values() const override { return &values_; }

 private:
  Tensor values_;
  Tensor indices_;
};

}  // namespace

Layout layout_of(DType dtype) {
  switch (dtype) {
    case DType::float32:
    case DType::complex64: return {float_data, 32};
    case DType::float64:
    case DType::complex128: return {double_data, 64};
    case DType::string: return {string_data, 0};
    case DType::int64: return {int64_data, 64};
    case DType::uint32:
    case DType::uint64: return {uint64_data, dtype_bits(dtype)};
    case DType::float6_e2m3fn:
    case DType::float6_e3m2fn: return {int32_data, 6};
    default: return {int32_data, std::max(dtype_bits(dtype), 8)};
  }
}

std::optional<Dims> sparse_positions(const Tensor& dense, const Tensor& indices) {
  Dims listed;
  if (!graph::read_integers(indices, listed)) return std::nullopt;
  const Dims limits = indices.dims.size() == 1 ? Dims{*graph::element_count(dense)} : dense.dims;
  Dims positions;
  for (std::size_t i = 0; i < listed.size(); ++i) {
    const std::int64_t limit = limits[i % limits.size()];
    if (listed[i] < 0 || listed[i] >= limit || graph::element_count(dense) == 0)
      return std::nullopt;
    if (i % limits.size() == 0) positions.push_back(0);
    positions.back() = positions.back() * limit + listed[i];
  }
  return positions;
}

Source gap_source(const Contents& contents) { return std::make_shared<GapSource>(contents); }

Source entry_source(const Contents& contents) { return std::make_shared<EntrySource>(contents); }

Source external_source(const Contents& contents, std::string_view location, std::int64_t offset) {
  return std::make_shared<ExternalSource>(contents, location, offset);
}

Source sparse_source(Tensor values, Tensor indices) {
  return std::make_shared<SparseSource>(std::move(values), std::move(indices));
}

}  // namespace dimwise::onnx
