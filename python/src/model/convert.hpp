// Values that pass between Python and the C++ library. The Python side has checked its arguments:
// names arrive as bytes, and sizes as integers that fit.
#pragma once

#include <nanobind/nanobind.h>

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "dimwise/model/config.hpp"
#include "dimwise/model/cost.hpp"
#include "dimwise/model/diff.hpp"
#include "dimwise/model/policy.hpp"
#include "dimwise/model/results.hpp"
#include "dimwise/model/rewrite.hpp"
#include "errors.hpp"

namespace dimwise::python {

inline std::string_view view_of(nb::handle bytes) {
  const auto checked = nb::cast<nb::bytes>(bytes);
  return {checked.c_str(), checked.size()};
}
inline std::string text_of(nb::handle bytes) { return std::string(view_of(bytes)); }
inline std::int64_t integer_of(nb::handle number) { return nb::cast<std::int64_t>(number); }
inline std::optional<std::int64_t> limit_of(nb::handle number) {
  return number.is_none() ? std::nullopt : std::optional(integer_of(number));
}
/// None is the unknown type. Throws an Error for a name that no type has.
DType dtype_of(nb::handle name);
Sizes sizes_of(const nb::dict& sizes);

template <class Convert>
auto vector_of(nb::handle items, const Convert& convert) {
  std::vector<std::invoke_result_t<Convert, nb::handle>> result;
  for (const nb::handle item : items) result.push_back(convert(item));
  return result;
}

/// A name keeps bytes that are not UTF-8 as surrogates, so that it can be passed back.
inline nb::object to_name(std::string_view name) { return decode(name, "surrogateescape"); }
inline nb::object to_name_or_none(std::string_view name) {
  return name.empty() ? nb::none() : to_name(name);
}
/// A sentence has them as escapes, so that it can be printed.
inline nb::object to_sentence(std::string_view text) { return decode(text, "backslashreplace"); }

/// Call before anything below.
void import_records();

// Structs become the classes of dimwise._results.

inline nb::object to_python(std::int64_t number) { return nb::int_(number); }
inline nb::object to_python(const std::string& name) { return to_name(name); }
nb::object to_python(DType type);
nb::object to_python(const Dims& shape);
nb::object to_python(const Dim& size);
nb::object to_python(const UnknownCause& cause);
nb::object to_python(const ShapeCase& one);
nb::object to_python(const ValueInfo& value);
nb::object to_python(const SymbolInfo& symbol);
nb::object to_python(const Condition& condition);
nb::object to_python(const ElementLimit& limit);
nb::object to_python(const FlagCase& one);
nb::object to_python(const Samples& samples);
nb::object to_python(const Diagnostic& diagnostic);
nb::object to_python(const Nearest& nearest);
nb::object to_python(const TraceStep& step);
nb::object to_python(const Explanation& explanation);
nb::object to_python(const Figure& figure);
nb::object to_python(const PeakCandidate& peak);
nb::object to_python(const Cost& cost);
nb::object to_python(const MemoryFit& fit);
nb::object to_python(const PolicyViolation& violation);
nb::object to_python(const NodeCount& count);
nb::object to_python(const RewriteSummary& summary);
nb::object to_python(const Evidence& evidence);
nb::object to_python(const Change& change);
nb::object to_python(const Diff& diff);
nb::object to_python(const Config& config);

template <class T>
nb::object to_python(const std::vector<T>& items) {
  nb::list list;
  for (const T& item : items) list.append(to_python(item));
  return nb::tuple(list);
}

template <class T>
nb::object to_python(const std::map<std::string, T>& entries) {
  nb::dict dict;
  for (const auto& [name, item] : entries) dict[to_name(name)] = to_python(item);
  return dict;
}

template <class T>
nb::object to_python(const std::optional<T>& item) {
  return item ? to_python(*item) : nb::none();
}

}  // namespace dimwise::python
