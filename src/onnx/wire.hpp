// Protobuf fields by tag and wire type together.
//
// protozero only asserts that a field has the type it is read as, so every reader switches on
// `tag_and_type()`. A known tag with another wire type is then skipped, as libprotobuf does.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <protozero/pbf_reader.hpp>
#include <string_view>
#include <utility>

#include "dimwise/core/compiler.hpp"
#include "graph/limits.hpp"

namespace dimwise::onnx {

/// Where pointers have 32 bits, protozero takes a length from 2 GiB on for one that fits.
class Message : protozero::pbf_reader {
 public:
  using pbf_reader::data, pbf_reader::length, pbf_reader::tag, pbf_reader::tag_and_type,
      pbf_reader::wire_type;
  using pbf_reader::get_float, pbf_reader::get_int32, pbf_reader::get_int64, pbf_reader::get_uint64;
  using pbf_reader::operator bool;
  using pbf_reader::pbf_reader;

  DIMWISE_INLINE bool next() { return pbf_reader::next(); }
  /// The next field with this tag, and with this wire type if one is given.
  bool next(std::uint32_t wanted, std::optional<protozero::pbf_wire_type> type = {}) {
    for (; next(); skip()) {
      if (tag() == wanted && wire_type() == type.value_or(wire_type())) return true;
    }
    return false;
  }
  auto get_packed_float() {
    Message(*this).skip();
    return pbf_reader::get_packed_float();
  }

  DIMWISE_INLINE protozero::data_view get_view() {
    const protozero::data_view view = pbf_reader::get_view();
    if (!std::in_range<std::ptrdiff_t>(view.size())) throw protozero::end_of_buffer_exception();
    return view;
  }
  DIMWISE_INLINE void skip() {
    if (wire_type() != protozero::pbf_wire_type::length_delimited) return pbf_reader::skip();
    get_view();
  }
};

constexpr std::uint32_t varint_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::varint);
}
constexpr std::uint32_t bytes_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::length_delimited);
}
constexpr std::uint32_t fixed32_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::fixed32);
}
constexpr std::uint32_t fixed64_field(std::uint32_t tag) {
  return protozero::tag_and_type(tag, protozero::pbf_wire_type::fixed64);
}

inline Message open_message(std::string_view bytes) { return {bytes.data(), bytes.size()}; }

DIMWISE_INLINE std::string_view take_bytes(Message& message) {
  const auto view = message.get_view();
  return {view.data(), view.size()};
}

/// The key and the value of a StringStringEntryProto.
inline std::pair<std::string_view, std::string_view> read_entry(std::string_view bytes) {
  std::pair<std::string_view, std::string_view> entry;
  for (Message message = open_message(bytes); message.next();) {
    switch (message.tag_and_type()) {
      case bytes_field(1): entry.first = take_bytes(message); break;
      case bytes_field(2): entry.second = take_bytes(message); break;
      default: message.skip();
    }
  }
  return entry;
}

/// The number of varints in a packed field: each ends with a byte whose high bit is clear.
inline std::size_t count_varints(std::string_view packed) {
  return std::count_if(packed.begin(), packed.end(), [](char byte) { return (byte & 0x80) == 0; });
}

/// Appends one occurrence of a repeated integer field, packed or not.
template <class Integers>
void take_integers(Message& message, Integers& into, const graph::Limit& limit) {
  if (message.wire_type() == protozero::pbf_wire_type::varint) {
    limit.check(into.size() + 1);
    into.push_back(message.get_int64());
    return;
  }
  const std::string_view packed = take_bytes(message);
  if (into.size() + packed.size() > limit.most) limit.check(into.size() + count_varints(packed));
  const char* const end = packed.data() + packed.size();
  for (const char* next = packed.data(); next != end;) {
    into.push_back(static_cast<std::int64_t>(protozero::decode_varint(&next, end)));
  }
}

}  // namespace dimwise::onnx
