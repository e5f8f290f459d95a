// Reads arrays through DLPack, and hands results on in the same way.
#include "arrays/hosts.hpp"
#include "arrays/module.hpp"

namespace dimwise::python {
namespace {

using DlType = nb::dlpack::dtype;

/// NumPy's letter for each of DLPack's type codes, where it has one.
constexpr std::string_view kinds = "iuf??cb";

DType dtype_of_dlpack(DlType type) {
  if (type.lanes != 1 || type.bits % 8 != 0 || type.code >= kinds.size()) return DType::unknown;
  if (type.code == static_cast<int>(nb::dlpack::dtype_code::Bfloat) && type.bits == 16) {
    return DType::bfloat16;
  }
  return dtype_of_kind(kinds[type.code], type.bits / 8);
}

DlType dlpack_type_of(DType dtype) {
  const detail::DTypeTraits& traits = detail::traits_of(dtype);
  return {static_cast<std::uint8_t>(kinds.find(traits.kind)),
          static_cast<std::uint8_t>(traits.bits), 1};
}

nb::str name_of(DType dtype) { return str_of(dtype_name(dtype)); }

/// Its memory is the array's own, or else `source`'s.
struct DlArray {
  AnyArray array;
  DlType type;
  nb::ndarray<nb::ro> source;
};

template <class... Access>
nb::object exporter_of(nb::handle self) {
  const auto& held = nb::cast<const DlArray&>(self);
  const SmallVector<std::size_t, 8> shape(held.array.shape().begin(), held.array.shape().end());
  return nb::cast(nb::ndarray<nb::array_api, Access...>(
      held.array.data(), shape.size(), shape.data(), self, held.array.strides().data(), held.type));
}

nb::object exporter(nb::handle self) {
  const bool is_writable = nb::cast<const DlArray&>(self).array.is_writable();
  return is_writable ? exporter_of<>(self) : exporter_of<nb::ro>(self);
}

}  // namespace

std::optional<AnyArray> DlpackHost::borrow(nb::handle exported) {
  nb::ndarray<nb::ro> source;
  nb::ndarray<> writable;
  if (nb::try_cast(exported, writable, false)) {
    source = nb::ndarray<nb::ro>(writable);
  } else if (!nb::try_cast(exported, source, false)) {
    return std::nullopt;
  }
  const DlType type = source.dtype();
  const std::size_t bits = std::size_t{type.bits} * type.lanes;
  if (source.device_type() != nb::device::cpu::value || bits == 0 || bits % 8 != 0) return {};
  const ElementType element(use() == Use::compute ? dtype_of_dlpack(type) : DType::unknown,
                            bits / 8);
  const void* const data = source.data();
  const bool is_aligned = reinterpret_cast<std::uintptr_t>(data) % element.bytes == 0;
  if ((use() == Use::compute && !is_aligned) || (data == nullptr && source.size() != 0)) return {};

  const Dims shape(source.shape_ptr(), source.shape_ptr() + source.ndim());
  const Dims strides(source.stride_ptr(), source.stride_ptr() + source.ndim());
  borrowed_.push_back(std::move(source));
  if (writable.is_valid()) return AnyArray(writable.data(), element, shape, strides);
  return AnyArray(data, element, shape, strides);
}

std::optional<AnyArray> DlpackHost::read(nb::handle object) {
  if (!first_.is_valid()) first_ = object;
  const nb::object exported = library_.attr("export")(object);
  if (exported.is_none()) return std::nullopt;
  std::optional<AnyArray> array = borrow(exported);
  if (array && borrowed_.back().dtype() != borrowed_.front().dtype()) return std::nullopt;
  return array;
}

nb::object DlpackHost::view(const AnyArray& part) {
  const nb::ndarray<nb::ro>& source = borrowed_.front();
  return library_.attr("view")(first_, DlArray{part, source.dtype(), source});
}

Allocated DlpackHost::allocate(ElementType type, const Dims& shape) {
  const DlType first_type = borrowed_.front().dtype();
  const bool is_same = use() != Use::compute || type.dtype == dtype_of_dlpack(first_type);
  const nb::object made = library_.attr("empty")(
      first_, tuple_of(shape), is_same ? nb::object(nb::none()) : name_of(type.dtype));
  if (!made.is_none()) return {made[0], borrow(nb::object(made[1])).value()};
  const AnyArray array = AnyArray::allocate(type, shape);
  return {nb::cast(DlArray{array, is_same ? first_type : dlpack_type_of(type.dtype), {}}), array};
}

bool DlpackHost::has_methods() const { return nb::cast<bool>(library_.attr("has_methods")); }

bool DlpackHost::expands() const { return nb::cast<bool>(library_.attr("expands")); }

void bind_dlpack(nb::module_& module) {
  nb::class_<DlArray>(module, "DLArray", nb::is_final(),
                      "The result for an array that offers only DLPack.\n\n"
                      "Pass it to any library's `from_dlpack`, which shares its memory.")
      .def_prop_ro("shape", [](const DlArray& self) { return tuple_of(self.array.shape()); })
      .def_prop_ro(
          "strides", [](const DlArray& self) { return tuple_of(self.array.strides()); },
          "In elements.")
      .def_prop_ro(
          "dtype", [](const DlArray& self) { return name_of(dtype_of_dlpack(self.type)); },
          "NumPy's name for the element type, or \"unknown\".")
      .def("__dlpack__",
           [](nb::handle self, const nb::kwargs& options) {
             return exporter(self).attr("__dlpack__")(**options);
           })
      .def("__dlpack_device__",
           [](const DlArray& /*self*/) { return nb::make_tuple(nb::device::cpu::value, 0); })
      .def("__array__",
           [](nb::handle self, const nb::args& arguments, const nb::kwargs& options) {
             const nb::object array = nb::module_::import_("numpy").attr("from_dlpack")(self);
             return array.attr("__array__")(*arguments, **options);
           })
      .def("__repr__", [](nb::handle self) {
        return nb::str("DLArray(shape={}, dtype={})")
            .format(self.attr("shape"), self.attr("dtype"));
      });
}

}  // namespace dimwise::python
