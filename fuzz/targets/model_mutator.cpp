// Changes an ONNX file field by field. A change to raw bytes nearly always breaks the lengths of
// the messages around it, and the file then never gets past the reader.
#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <limits>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "infer/operators.hpp"
#include "target.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace dimwise::fuzz {
namespace {

using Wire = protozero::pbf_wire_type;

/// What a field holds: first plain data, then the messages of onnx.proto.
enum class Role : std::uint8_t {
  other,
  value_name,
  operator_name,
  size,
  elements,
  model,
  graph,
  function,
  node,
  attribute,
  tensor,
  sparse,
  info,
  type,
  holder,
  tensor_type,
  shape,
  dim,
  opset
};

struct Link {
  Role parent;
  std::uint32_t tag;
  Role child;
};

constexpr auto links = [] {
  using enum Role;
  return std::to_array<Link>({{model, 7, graph},
                              {model, 8, opset},
                              {model, 25, function},
                              {graph, 1, node},
                              {graph, 5, tensor},
                              {graph, 11, info},
                              {graph, 12, info},
                              {graph, 13, info},
                              {graph, 15, sparse},
                              {function, 4, value_name},
                              {function, 5, value_name},
                              {function, 7, node},
                              {function, 9, opset},
                              {function, 11, attribute},
                              {node, 1, value_name},
                              {node, 2, value_name},
                              {node, 4, operator_name},
                              {node, 5, attribute},
                              {attribute, 3, size},
                              {attribute, 5, tensor},
                              {attribute, 6, graph},
                              {attribute, 8, size},
                              {attribute, 14, type},
                              {attribute, 22, sparse},
                              {tensor, 8, value_name},
                              {tensor, 9, elements},
                              {sparse, 1, tensor},
                              {sparse, 2, tensor},
                              {info, 1, value_name},
                              {info, 2, type},
                              {type, 1, tensor_type},
                              {type, 4, holder},
                              {type, 9, holder},
                              {holder, 1, type},
                              {tensor_type, 2, shape},
                              {shape, 1, dim},
                              {dim, 1, size}});
}();

struct Field {
  std::uint32_t tag = 0;
  Wire wire = Wire::length_delimited;
  Role role = Role::model;
  std::uint64_t number = 0;
  std::string bytes;
  std::vector<Field> children;

  [[nodiscard]] bool is_message() const { return role >= Role::model; }
  Field* find(std::uint32_t wanted) {
    const auto found = std::ranges::find(children, wanted, &Field::tag);
    return found == children.end() ? nullptr : &*found;
  }
};

void read_children(Field& parent, std::string_view bytes) {
  for (protozero::pbf_reader message(bytes.data(), bytes.size()); message.next();) {
    Field field{message.tag(), message.wire_type(), Role::other};
    for (const Link& link : links) {
      if (link.parent == parent.role && link.tag == field.tag) field.role = link.child;
    }
    if (field.is_message() && field.wire != Wire::length_delimited) field.role = Role::other;
    switch (field.wire) {
      case Wire::varint: field.number = message.get_uint64(); break;
      case Wire::fixed32: field.number = message.get_fixed32(); break;
      case Wire::fixed64: field.number = message.get_fixed64(); break;
      default: field.bytes = message.get_bytes();
    }
    if (field.is_message()) read_children(field, std::exchange(field.bytes, {}));
    parent.children.push_back(std::move(field));
  }
}

/// A model without fields, if the bytes are no protobuf.
Field read_model(const std::uint8_t* data, std::size_t size) {
  Field model;
  try {
    read_children(model, as_text(data, size));
  } catch (const protozero::exception&) {
    model.children.clear();
  }
  return model;
}

std::string encoded(const Field& parent) {
  std::string bytes;
  protozero::pbf_writer writer(bytes);
  for (const Field& field : parent.children) {
    switch (field.wire) {
      case Wire::varint: writer.add_uint64(field.tag, field.number); break;
      case Wire::fixed32: writer.add_fixed32(field.tag, field.number); break;
      case Wire::fixed64: writer.add_fixed64(field.tag, field.number); break;
      default: writer.add_bytes(field.tag, field.is_message() ? encoded(field) : field.bytes);
    }
  }
  return bytes;
}

class Mutator {
 public:
  explicit Mutator(unsigned seed) : random_(seed) {}

  std::size_t below(std::size_t end) { return random_() % end; }

  void mutate(Field& model) {
    switch (below(12)) {
      case 0:
      case 1:
      case 2: return change_number(pick(model, Role::size));
      case 3:
      case 4: return change_element(pick(model, Role::tensor));
      case 5: return resize(pick(model, Role::tensor));
      case 6: return rename(pick(model, Role::value_name), pick(model, Role::value_name));
      case 7: return change_axis(pick(model, Role::shape));
      case 8: return change_operator(pick(model, Role::operator_name));
      case 9: return change_plain(pick(model, Role::other));
      default: return rearrange(pick(model, any_message()));
    }
  }

  /// Gives one of the model's messages a field from a message of the same kind.
  void graft(Field& model, Field& donor) {
    const Role role = any_message();
    Field* const into = pick(model, role);
    const Field* const from = pick(donor, role);
    if (into == nullptr || from == nullptr || from->children.empty()) return;
    into->children.push_back(from->children[below(from->children.size())]);
  }

 private:
  static void gather(Field& field, Role role, std::vector<Field*>& found) {
    if (field.role == role) found.push_back(&field);
    for (Field& child : field.children) gather(child, role, found);
  }

  /// Null if there is none.
  Field* pick(Field& model, Role role) {
    std::vector<Field*> found;
    gather(model, role, found);
    return found.empty() ? nullptr : found[below(found.size())];
  }

  /// The more kinds of field a message has, the likelier it is.
  Role any_message() { return below(3) == 0 ? Role::node : links[below(links.size())].parent; }

  /// Near 0, near a power of two, or near an end of int64.
  std::uint64_t awkward_integer() {
    if (below(2) == 0) return below(14) - 5;
    constexpr std::array powers{6, 8, 13, 16, 30, 31, 32, 53, 61, 62, 63, 63, 63};
    const std::uint64_t number = (std::uint64_t{1} << powers[below(powers.size())]) + below(3) - 1;
    return below(4) == 0 ? -number : number;
  }

  std::uint32_t awkward_float() {
    using Limits = std::numeric_limits<float>;
    constexpr std::array reals{0.F,
                               0.5F,
                               0.7F,
                               1.F,
                               3.F,
                               0x1p24F,
                               0x1p31F,
                               0x1p63F,
                               1e-30F,
                               Limits::max(),
                               Limits::denorm_min(),
                               Limits::infinity(),
                               Limits::quiet_NaN()};
    const float real = reals[below(reals.size())];
    return std::bit_cast<std::uint32_t>(below(4) == 0 ? -real : real);
  }

  void change_number(Field* field) {
    if (field != nullptr) field->number = awkward_integer();
  }

  void change_element(Field* tensor) {
    constexpr std::uint64_t float32 = 1;
    constexpr std::uint64_t int32 = 6;
    Field* const raw = tensor != nullptr ? tensor->find(9) : nullptr;
    if (raw == nullptr || tensor->find(2) == nullptr) return;
    const std::uint64_t dtype = tensor->find(2)->number;
    const std::size_t width = dtype == float32 || dtype == int32 ? 4 : 8;
    if (raw->bytes.size() < width) return change_plain(raw);
    const std::uint64_t element = dtype == float32 ? awkward_float() : awkward_integer();
    std::memcpy(raw->bytes.data() + (below(raw->bytes.size() / width) * width), &element, width);
  }

  /// Changes the length of the first axis, and the data with it.
  void resize(Field* tensor) {
    Field* const axis = tensor != nullptr ? tensor->find(1) : nullptr;
    if (axis == nullptr || axis->number == 0 || tensor->find(9) == nullptr) return;
    std::string& raw = tensor->find(9)->bytes;
    const std::size_t length = below(8) == 0 ? 65 : below(7);
    raw.resize(raw.size() / axis->number * length);
    axis->number = length;
  }

  void rename(Field* name, const Field* other) {
    if (name != nullptr) name->bytes = below(8) == 0 ? "" : other->bytes;
  }

  void change_axis(Field* shape) {
    if (shape == nullptr) return;
    Field size{1, Wire::varint, Role::size, awkward_integer()};
    if (below(2) == 0) size = {2, Wire::length_delimited, Role::other, 0, {"nmk"[below(3)]}};
    std::vector<Field>& axes = shape->children;
    if (axes.empty() || below(3) == 0) axes.push_back({1, Wire::length_delimited, Role::dim});
    axes[below(axes.size())].children = {size};
  }

  void change_operator(Field* name) {
    const auto rules = infer::OperatorTable::built_in().records();
    if (name != nullptr) name->bytes = rules[below(rules.size())].name;
  }

  void change_plain(Field* field) {
    if (field == nullptr) return;
    constexpr std::size_t past_all_enums = 30;
    field->number = field->wire == Wire::fixed32 ? awkward_float()
                    : below(4) == 0              ? awkward_integer()
                                                 : below(past_all_enums);
    std::string& bytes = field->bytes;
    const std::size_t size = bytes.size();
    bytes.resize(size + 8);
    bytes.resize(LLVMFuzzerMutate(reinterpret_cast<std::uint8_t*>(bytes.data()), size, size + 8));
  }

  /// Drops, repeats or moves one of the message's fields.
  void rearrange(Field* message) {
    if (message == nullptr || message->children.empty()) return;
    std::vector<Field>& fields = message->children;
    const auto place = [&](std::size_t end) { return fields.begin() + std::ptrdiff_t(below(end)); };
    const auto chosen = place(fields.size());
    Field copy = *chosen;
    const std::size_t action = below(3);
    if (action != 0) fields.erase(chosen);
    if (action != 1) fields.insert(place(fields.size() + 1), std::move(copy));
  }

  std::minstd_rand random_;
};

/// Gives the size, or 0 if there is no room.
std::size_t write_model(const Field& model, std::uint8_t* out, std::size_t room) {
  const std::string bytes = encoded(model);
  if (bytes.size() > room) return 0;
  std::ranges::copy(bytes, out);
  return bytes.size();
}

}  // namespace
}  // namespace dimwise::fuzz

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  using namespace dimwise::fuzz;
  Mutator mutator(seed);
  // The reader must meet broken encodings too.
  Field model = mutator.below(8) == 0 ? Field() : read_model(data, size);
  if (model.children.empty()) return LLVMFuzzerMutate(data, size, room);
  const std::string before = encoded(model);
  for (int attempt = 0; attempt < 8 && encoded(model) == before; ++attempt) mutator.mutate(model);
  return write_model(model, data, room);
}

extern "C" std::size_t LLVMFuzzerCustomCrossOver(const std::uint8_t* first, std::size_t first_size,
                                                 const std::uint8_t* second,
                                                 std::size_t second_size, std::uint8_t* out,
                                                 std::size_t room, unsigned seed) {
  using namespace dimwise::fuzz;
  Field model = read_model(first, first_size);
  Field donor = read_model(second, second_size);
  Mutator(seed).graft(model, donor);
  return write_model(model, out, room);
}
