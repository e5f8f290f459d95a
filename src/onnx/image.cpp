#include "onnx/image.hpp"

#include <algorithm>
#include <bit>
#include <new>
#include <utility>

#include "onnx/nesting.hpp"
#include "platform/pages.hpp"

namespace dimwise::onnx {
namespace {

constexpr std::size_t page = std::size_t{1} << 12;
using platform::huge_page;
/// Less is mostly a constant, which is needed anyway, and quicker to read than to step over.
constexpr std::size_t least_gap = 4 * page;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }

std::size_t addressable(std::uint64_t size) {
  if (!std::in_range<std::ptrdiff_t>(size)) throw std::bad_alloc();
  return static_cast<std::size_t>(size);
}

std::shared_ptr<char> reserve(std::size_t size) {
  if (size <= 2 * least_gap) return {new char[size](), std::default_delete<char[]>()};
  // One huge page for each name between two weights would take as much as the weights. But the
  // first is quicker than a few hundred small pages, and adds little.
  std::shared_ptr<char> memory = platform::reserve_zeros(size);
  if (size >= huge_page / 4) platform::advise_huge_pages(memory.get(), huge_page);
  return memory;
}

bool holds_elements(std::uint32_t tag) {
  return (tag >= float_data && tag <= int64_data) || (tag >= raw_data && tag <= uint64_data);
}

}  // namespace

/// Goes through the file once, and enters only the messages that are large enough to hold a gap.
class Image::Loader {
 public:
  Loader(Image& image, const platform::InputFile& file) : image_(image), file_(file) {}

  void load() {
    // The reader refuses a model at the same damage, so there is no need for what follows it.
    if (walk(Part::model, image_.bytes(), 0)) {
      load_until(image_.size_);
    } else if (done_ < image_.size_) {
      image_.gaps_.emplace(done_, image_.size_);
    }
  }

 private:
  /// False if the message is damaged.
  bool walk(Part part, std::string_view bytes, int depth) {
    constexpr std::size_t longest_head = 2 * protozero::max_varint_length;
    const std::size_t end = image_.offset_of(bytes) + bytes.size();
    try {
      for (Message message = open_message(bytes); message;) {
        load_until(std::min(end, end - message.length() + longest_head));
        message.next();
        if (message.wire_type() != protozero::pbf_wire_type::length_delimited) {
          message.skip();
          continue;
        }
        const Part inner = inner_part(part, message);
        const bool is_weight = part == Part::tensor && holds_elements(message.tag());
        const std::string_view payload = take_bytes(message);
        if (payload.size() <= least_gap) continue;
        if (is_weight) step_over(payload);
        if (inner != Part::model && depth < max_message_depth) walk(inner, payload, depth + 1);
      }
    } catch (const protozero::exception&) {
      return false;
    }
    return true;
  }

  void step_over(std::string_view payload) {
    const std::size_t first = image_.offset_of(payload);
    last_gap_end_ = first + payload.size();
    image_.gaps_.emplace_hint(image_.gaps_.end(), first, last_gap_end_);
    done_ = std::max(done_, last_gap_end_);
  }

  void load_until(std::size_t wanted) {
    if (wanted <= done_) return;
    // The further the last weight lies behind, the further ahead this reads.
    const std::size_t unit = std::clamp(std::bit_floor(done_ - last_gap_end_), page, huge_page);
    const std::size_t end = std::min(round_up(wanted, unit), image_.size_);
    const std::span<char> into(image_.memory_.get() + done_, end - done_);
    platform::advise_huge_pages(into.data(), into.size());
    file_.read(done_, into);
    done_ = end;
  }

  Image& image_;
  const platform::InputFile& file_;
  /// Each byte before this is loaded, or lies in a gap.
  std::size_t done_ = 0;
  std::size_t last_gap_end_ = 0;
};

Image::Image(const platform::InputFile& file)
    : size_(addressable(file.size())), memory_(reserve(size_)) {
  Loader(*this, file).load();
}

Image::Image(std::size_t size, const Stretches& stretches) : size_(size), memory_(reserve(size)) {
  std::size_t done = 0;
  for (const auto& [offset, bytes] : stretches) {
    if (offset > done) gaps_.emplace(done, offset);
    done = offset + bytes.copy(memory_.get() + offset, bytes.size());
  }
  if (done < size) gaps_.emplace(done, size);
}

Image::Stretches Image::stretches() const {
  Stretches found;
  std::size_t done = 0;
  for (const auto& [first, end] : gaps_) {
    found.emplace(done, bytes().substr(done, first - done));
    done = end;
  }
  found.emplace(done, bytes().substr(done));
  return found;
}

bool Image::holds(std::string_view part) const {
  if (part.empty()) return true;
  const auto after = gaps_.lower_bound(offset_of(part) + part.size());
  return after == gaps_.begin() || std::prev(after)->second <= offset_of(part);
}

std::string_view Image::read(std::string_view part, const platform::InputFile* file,
                             std::string& buffer) const {
  if (holds(part)) return part;
  buffer.resize(part.size());
  file->read(offset_of(part), buffer);
  return buffer;
}

void Image::fill(std::string_view part, const platform::InputFile& file) {
  const std::size_t end = offset_of(part) + part.size();
  for (auto gap = gaps_.lower_bound(offset_of(part)); gap != gaps_.end() && gap->second <= end;
       gap = gaps_.erase(gap)) {
    file.read(gap->first, {memory_.get() + gap->first, gap->second - gap->first});
  }
}

}  // namespace dimwise::onnx
