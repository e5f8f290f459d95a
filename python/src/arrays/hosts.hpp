// Lends the memory of Python's arrays to the kernels, and makes arrays for their results.
#pragma once

#include <nanobind/ndarray.h>

#include <optional>
#include <vector>

#include "arrays/convert.hpp"
#include "dimwise/einops/any_array.hpp"

namespace dimwise::python {

/// What a call does with elements. Those that it only moves may have any type and alignment.
enum class Use : std::uint8_t { move, join, compute };

struct Allocated {
  nb::object object;
  AnyArray array;
};

/// The arrays of one call, which the caller keeps alive.
class Host {
 public:
  explicit Host(Use use) : use_(use) {}
  Host(const Host&) = delete;
  Host& operator=(const Host&) = delete;

  /// Nothing if the kernels cannot take it, or if its element type is not that of the first.
  virtual std::optional<AnyArray> read(nb::handle object) = 0;
  /// `part` lies in the first array. None if the library must make the view itself.
  virtual nb::object view(const AnyArray& part) = 0;
  /// Row-major, in the first array's library.
  virtual Allocated allocate(ElementType type, const Dims& shape) = 0;
  /// Whether the library can follow a plan by itself.
  [[nodiscard]] virtual bool has_methods() const = 0;
  /// Whether a repeat may be a view, in which many elements are one.
  [[nodiscard]] virtual bool expands() const = 0;

 protected:
  ~Host() = default;

  [[nodiscard]] Use use() const { return use_; }

 private:
  Use use_;
};

/// Takes `numpy.ndarray`, but no subclass. NumPy is not touched until one appears.
class NumpyHost final : public Host {
 public:
  using Host::Host;

  static bool is_plain_array(nb::handle object);
  /// Reads an array of one of the built-in numeric types, faster than its attributes would.
  static bool describe(nb::handle object, Dims& shape, DType& dtype);

  std::optional<AnyArray> read(nb::handle object) override;
  nb::object view(const AnyArray& part) override;
  Allocated allocate(ElementType type, const Dims& shape) override;
  [[nodiscard]] bool has_methods() const override { return true; }
  [[nodiscard]] bool expands() const override { return false; }

 private:
  nb::handle first_;
};

/// Takes what a `dimwise._libraries.Library` exports.
class DlpackHost final : public Host {
 public:
  DlpackHost(Use use, nb::handle library) : Host(use), library_(library) {}

  std::optional<AnyArray> read(nb::handle object) override;
  nb::object view(const AnyArray& part) override;
  Allocated allocate(ElementType type, const Dims& shape) override;
  [[nodiscard]] bool has_methods() const override;
  [[nodiscard]] bool expands() const override;

 private:
  std::optional<AnyArray> borrow(nb::handle exported);

  nb::handle library_;
  nb::handle first_;
  std::vector<nb::ndarray<nb::ro>> borrowed_;
};

}  // namespace dimwise::python
