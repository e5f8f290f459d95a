// The parser of the patterns of einops, einsum and pack. docs/notation.md has the grammar. It reads
// every form; which of them an operation takes is for that operation to say. Internal:
// dimwise::notation may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "dimwise/core/small_vector.hpp"
#include "dimwise/notation/axis_list.hpp"

namespace dimwise::notation {

enum class Reduction : std::uint8_t { none, sum, mean, min, max, prod, any, all };

/// An axis, or one of the parts that are multiplied to make one.
struct Factor {
  enum class Kind : std::uint8_t {
    name,      ///< `h` or `copy:4`; unlike in a formula, it may be a keyword
    number,    ///< `3`
    ellipsis,  ///< `...` or `..`
    any,       ///< `_`
    star,      ///< `*`, as in pack
  };
  static constexpr std::int64_t no_size = -1;

  Kind kind = Kind::name;
  Reduction reduction = Reduction::none;  ///< of the `mean(...)` around it
  std::string_view text;                  ///< without an inline size
  Key key = 0;
  std::int64_t size = no_size;  ///< a number's value, or an inline size
  std::size_t offset = 0;
};

/// An axis as written. `()` has no factors, and `mean(h w)` is one group of two.
struct Group {
  std::uint16_t first_factor;
  std::uint16_t factor_count;
  /// Tells `(...)`, one axis, from `...`. A reduction's parentheses do not count.
  bool is_parenthesised;
  Extent text;
};

struct GroupList {
  std::uint16_t first_group;
  std::uint16_t group_count;
  Extent text;
};

struct EinopsPattern {
  std::string_view text;
  SmallVector<Factor, 16> factors;
  SmallVector<Group, 12> groups;
  /// The inputs, and then the output if there is an arrow. Each has at most one ellipsis or star.
  SmallVector<GroupList, 3> tensors;
  bool has_arrow = false;
  Complaint complaint;  ///< if it has a problem, the rest means nothing

  [[nodiscard]] constexpr std::size_t input_count() const {
    return tensors.size() - (has_arrow ? 1 : 0);
  }
  [[nodiscard]] constexpr std::span<const Group> groups_of(const GroupList& tensor) const {
    return {groups.data() + tensor.first_group, tensor.group_count};
  }
  [[nodiscard]] constexpr std::span<const Factor> factors_of(const Group& group) const {
    return {factors.data() + group.first_factor, group.factor_count};
  }
};

constexpr Reduction reduction_named(Key key) {
  switch (key) {
    case "sum"_key: return Reduction::sum;
    case "mean"_key: return Reduction::mean;
    case "min"_key: return Reduction::min;
    case "max"_key: return Reduction::max;
    case "prod"_key: return Reduction::prod;
    case "any"_key: return Reduction::any;
    case "all"_key: return Reduction::all;
    default: return Reduction::none;
  }
}

class EinopsParser : AxisListParser<EinopsParser> {
 public:
  /// The text must outlive the result.
  static constexpr EinopsPattern parse(std::string_view text) {
    EinopsPattern pattern;
    pattern.text = text;
    Steps numbers;
    EinopsParser(pattern, numbers).sides();
    return pattern;
  }

 private:
  friend AxisListParser;
  static constexpr Key closing_key = "->"_key;

  constexpr EinopsParser(EinopsPattern& pattern, Steps& numbers)
      : AxisListParser(pattern.text, numbers), pattern_(pattern), numbers_(numbers) {}

  constexpr void sides() {
    do {
      tensor();
    } while (formulas.accept(","));
    pattern_.has_arrow = formulas.accept("->");
    if (pattern_.has_arrow) tensor();
    const char* const expected = !pattern_.has_arrow    ? "expected ',' or '->'"
                                 : next.key == ","_key  ? "only one tensor follows '->'"
                                 : next.key == "->"_key ? "a pattern has only one '->'"
                                                        : "expected the end of the pattern";
    pattern_.complaint = finish(expected);
  }

  constexpr void tensor() {
    const std::size_t begin = next.offset;
    const auto first = static_cast<std::uint16_t>(pattern_.groups.size());
    has_run_ = false;
    axes();
    pattern_.tensors.push_back(
        {first, static_cast<std::uint16_t>(pattern_.groups.size() - first), since(begin)});
  }

  constexpr void axis(bool in_brackets) {
    const std::size_t begin = next.offset;
    const auto first = static_cast<std::uint16_t>(pattern_.factors.size());
    bool is_parenthesised = part();
    while (times(in_brackets)) {
      part();
      is_parenthesised = true;
    }
    pattern_.groups.push_back({first, static_cast<std::uint16_t>(pattern_.factors.size() - first),
                               is_parenthesised, since(begin)});
  }

  /// Reads a factor or a product, and tells whether it was the latter.
  constexpr bool part() {
    const bool is_product = formulas.accept("(");
    is_product ? product(Reduction::none) : factor(Reduction::none);
    return is_product;
  }

  /// Whether the axis goes on, as `h*p` does anywhere and `h p` does in brackets.
  constexpr bool times(bool in_brackets) {
    if (formulas.failed()) return false;
    if (next.key != "*"_key) {
      return in_brackets && (next.kind == TokenKind::name || next.kind == TokenKind::integer ||
                             next.key == "("_key);
    }
    if (next.is_spaced && !in_brackets) return false;
    const std::size_t mark = lexer.take().offset;
    if (!in_brackets && (next.is_spaced || next.kind == TokenKind::end)) {
      formulas.fail("write a*b for a product, or set '*' apart with spaces", mark);
    }
    return true;
  }

  /// What follows a '(', through its ')'.
  constexpr void product(Reduction reduction) {
    ++depth_;
    while (!formulas.failed() && next.key != ")"_key) {
      if (next.kind == TokenKind::end || next.key == ","_key || next.key == "->"_key) break;
      factor(reduction);
      if (formulas.accept("*") && next.key == ")"_key) formulas.fail_at_next("expected an axis");
    }
    --depth_;
    formulas.expect(")", "expected ')'");
  }

  constexpr void factor(Reduction reduction) {
    if (formulas.failed()) return;
    Factor found{Factor::Kind::name, reduction, next.text, next.key, Factor::no_size, next.offset};
    if (next.kind == TokenKind::integer) {
      found.kind = Factor::Kind::number;
      found.size = number();
    } else if (next.key == "..."_key || (next.key == "*"_key && depth_ == 0)) {
      found.kind = next.key == "*"_key ? Factor::Kind::star : Factor::Kind::ellipsis;
      run();
    } else if (next.kind != TokenKind::name) {
      formulas.fail_at_next(next.key == "("_key ? "parentheses do not nest" : "expected an axis");
    } else {
      lexer.skip();
      if (found.key == "_"_key) found.kind = Factor::Kind::any;
      if (!next.is_spaced && next.key == "("_key && reduction_named(found.key) != Reduction::none) {
        if (reduction != Reduction::none) formulas.fail("reductions do not nest", found.offset);
        lexer.skip();
        return product(reduction_named(found.key));
      }
      if (!next.is_spaced && found.kind == Factor::Kind::name && formulas.accept(":")) {
        found.size = number();
      }
    }
    pattern_.factors.push_back(found);
  }

  constexpr void run() {
    const Token mark = lexer.take();
    if (has_run_) formulas.fail("a tensor has at most one '...' or '*'", mark.offset);
    has_run_ = true;
    if (!next.is_spaced && (next.kind == TokenKind::name || next.kind == TokenKind::integer)) {
      formulas.fail("expected a space between axes", next.offset);
    }
  }

  constexpr std::int64_t number() {
    if (next.kind != TokenKind::integer) formulas.fail_at_next("expected a size, as in copy:4");
    if (formulas.failed()) return 0;
    const StepIndex step = formulas.integer(lexer.take());
    return formulas.failed() ? 0 : numbers_[step].value;
  }

  EinopsPattern& pattern_;
  Steps& numbers_;
  bool has_run_ = false;
  int depth_ = 0;
};

}  // namespace dimwise::notation
