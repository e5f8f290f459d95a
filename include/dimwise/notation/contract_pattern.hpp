// The parser of contracts' patterns. docs/notation.md has the grammar. Internal: dimwise::notation
// may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/core/dtype.hpp"
#include "dimwise/core/small_vector.hpp"
#include "dimwise/notation/axis_list.hpp"

namespace dimwise::notation {

/// One demand of a contract. A labelled axis makes two, and `_` and `...` make none.
struct Term {
  enum class Kind : std::uint8_t {
    size,         ///< the axis equals the formula
    size_or_one,  ///< `#n`
    run,          ///< `*batch`; the formula is its name
    condition,
  };

  Kind kind;
  std::uint16_t tensor;
  /// Negative after a run, where axes count from the end. For a run, the axes before it.
  std::int16_t axis;
  std::uint16_t formula;  ///< its last step
  Extent text;
};

/// Bit n stands for the DType with that number.
using DTypeSet = std::uint64_t;

struct TensorPattern {
  DTypeSet dtypes;     ///< empty if any will do
  std::uint16_t rank;  ///< without the run
  bool has_run;
  Extent name;
  Extent dtype_text;
  Extent axes_text;
};

struct ContractPattern {
  std::string_view text;
  Steps steps;
  SmallVector<Term, 12> terms;
  SmallVector<TensorPattern, 2> tensors;
  Complaint complaint;  ///< if it has a problem, the rest means nothing
};

/// The types that a word stands for: one, NumPy's `floating` or `integer`, or none.
constexpr DTypeSet dtypes_named(std::string_view word) {
  if (const auto dtype = dtype_from_name(word)) return DTypeSet{1} << static_cast<unsigned>(*dtype);
  DTypeSet dtypes = 0;
  for (unsigned number = 0; number < detail::dtype_traits.size(); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (word == "floating" ? is_floating(dtype) : word == "integer" && is_integer(dtype)) {
      dtypes |= DTypeSet{1} << number;
    }
  }
  return dtypes;
}

class ContractParser : AxisListParser<ContractParser> {
 public:
  /// Fills in `pattern` from its text.
  static constexpr void parse(ContractPattern& pattern) { ContractParser(pattern).contract(); }

 private:
  friend AxisListParser;
  using Place = FormulaParser::Place;
  static constexpr Key closing_key = "where"_key;

  constexpr explicit ContractParser(ContractPattern& pattern)
      : AxisListParser(pattern.text, pattern.steps),
        pattern_(pattern),
        text_(pattern.text.data()),
        size_(pattern.text.size()) {}

  constexpr void contract() {
    do {
      tensor();
    } while (formulas.accept(","));
    const bool has_conditions = formulas.accept("where");
    if (has_conditions) conditions();
    pattern_.complaint =
        finish(has_conditions ? "expected an operator, or 'and' before another condition"
                              : "expected ',' or 'where'");
  }

  /// The first character after the next token, spaces aside.
  [[nodiscard]] constexpr char after_next() const {
    std::size_t at = next.offset + next.text.size();
    while (at < size_ && text_[at] == ' ') ++at;
    return at < size_ ? text_[at] : '\0';
  }

  constexpr void tensor() {
    tensor_ = {};
    if (next.kind == TokenKind::name && after_next() == ':') {
      tensor_.name = since(lexer.take().offset);
      lexer.skip();
    }
    if (next.kind == TokenKind::name) dtypes();
    const std::size_t begin = next.offset;
    axes();
    tensor_.axes_text = since(begin);
    if (tensor_.has_run) {
      Term* const end = pattern_.terms.end();
      for (Term* term = pattern_.terms.data() + first_after_run_; term != end; ++term) {
        term->axis = static_cast<std::int16_t>(term->axis - tensor_.rank);
      }
    }
    pattern_.tensors.push_back(tensor_);
    ++tensor_index_;
  }

  /// Spares most names of axes the slow look-up. `object` is likelier to be an axis than a type.
  static constexpr bool starts_like_dtype(const char* word, std::size_t length) {
    if (length < 4) return false;
    Key start = 0;
    for (int i = 0; i < 3; ++i) start = start << 7U | static_cast<unsigned char>(word[i]);
    return start == "flo"_key || start == "int"_key || start == "uin"_key || start == "boo"_key ||
           start == "bfl"_key || start == "com"_key || start == "str"_key;
  }

  constexpr void dtypes() {
    const char after = after_next();
    const bool must_be_dtype = (after == '[' || after == '|') && next.key != closing_key;
    if (!must_be_dtype && !(starts_like_dtype(text_ + next.offset, next.text.size()) &&
                            dtypes_named(next.text) != 0)) {
      return;
    }
    const std::size_t begin = next.offset;
    do {
      const DTypeSet named = dtypes_named(next.text);
      if (named == 0) formulas.fail("expected an element type, such as float32", next.offset);
      tensor_.dtypes |= named;
      lexer.skip();
    } while (formulas.accept("|"));
    tensor_.dtype_text = since(begin);
  }

  constexpr void axis(bool in_brackets) {
    const std::size_t begin = next.offset;
    if (next.key == "..."_key || next.key == "*"_key) {
      run();
    } else {
      if (next.kind == TokenKind::name && after_next() == '=') label(in_brackets);
      size(in_brackets);
      ++tensor_.rank;
    }
    if (in_brackets || next.is_spaced || next.kind == TokenKind::end) return;
    if (next.key == ":"_key) formulas.fail("write name=size to label an axis", begin);
    if (next.key != ","_key && next.key != ")"_key && next.key != "]"_key) {
      formulas.fail_at_next("expected a space between axes");
    }
  }

  constexpr void run() {
    const Token mark = lexer.take();
    if (mark.key == "*"_key) {
      if (next.is_spaced || next.kind != TokenKind::name) {
        formulas.fail("write *name for a run of axes, and a*b or (a b) for a product", mark.offset);
      }
      add(Term::Kind::run, formulas.name_in_pattern(), mark.offset);
    }
    if (tensor_.has_run) formulas.fail("a tensor has at most one run of axes", mark.offset);
    tensor_.has_run = true;
    first_after_run_ = pattern_.terms.size();
  }

  constexpr void label(bool in_brackets) {
    const std::size_t begin = next.offset;
    add(Term::Kind::size, formulas.name_in_pattern(), begin);
    const std::size_t mark = next.offset;
    const bool is_spaced = next.is_spaced;
    formulas.expect("=", "a condition belongs after 'where'");
    if (!in_brackets && (is_spaced || next.is_spaced)) {
      formulas.fail("a space separates axes; write name=size", mark);
    }
    if (next.key == "..."_key) formulas.fail("write *name to name a run of axes", begin);
  }

  constexpr void size(bool in_brackets) {
    const std::size_t begin = next.offset;
    if (next.key == "_"_key) return lexer.skip();
    if (next.key == "->"_key) formulas.fail("a contract has no '->'", begin);
    const bool may_be_one = next.key == "#"_key;
    if (may_be_one) {
      lexer.skip();
      if (next.is_spaced) formulas.fail("'#' must touch its size, as in #n", begin);
    }
    add(may_be_one ? Term::Kind::size_or_one : Term::Kind::size,
        formulas.size_in_pattern(in_brackets ? Place::enclosed : Place::among_axes), begin);
  }

  /// Operands of `and` become terms of their own, so that a failure can name the one that broke.
  constexpr void conditions() {
    const Lexer start = lexer;
    const std::size_t steps = pattern_.steps.size();
    const std::size_t terms = pattern_.terms.size();
    do {
      condition(true);
    } while (formulas.accept("and"));
    if (formulas.failed()) return;
    if (next.key == "or"_key || next.key == "if"_key) {
      lexer = start;
      pattern_.steps.resize(steps);
      pattern_.terms.resize(terms);
      condition(false);
    }
    if (next.kind != TokenKind::end) return;
    for (std::size_t i = terms; i < pattern_.terms.size() && !formulas.failed(); ++i) {
      const Term& term = pattern_.terms[i];
      if (pattern_.steps[term.formula].type != Type::condition) {
        formulas.fail("expected a condition, not a number", term.text.begin);
      }
    }
  }

  constexpr void condition(bool stops_at_and) {
    const std::size_t begin = next.offset;
    add(Term::Kind::condition, formulas.condition_in_pattern(stops_at_and), begin);
  }

  constexpr void add(Term::Kind kind, StepIndex formula, std::size_t begin) {
    pattern_.terms.push_back({kind, tensor_index_, static_cast<std::int16_t>(tensor_.rank),
                              static_cast<std::uint16_t>(formula), since(begin)});
  }

  ContractPattern& pattern_;
  const char* text_;
  std::size_t size_;
  TensorPattern tensor_{};
  std::uint16_t tensor_index_ = 0;
  std::size_t first_after_run_ = 0;  ///< a term
};

}  // namespace dimwise::notation
