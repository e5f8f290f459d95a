// The parser of contracts' patterns. docs/notation.md has the grammar. Internal: dimwise::notation
// may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/core/small_vector.hpp"
#include "dimwise/notation/axis_list.hpp"
#include "dimwise/notation/type_words.hpp"

namespace dimwise::notation {

/// One demand of a contract. A labelled axis makes two, and `_` and `...` make none.
struct Term {
  enum class Kind : std::uint8_t {
    size,         ///< the axis equals the formula
    size_or_one,  ///< `#n`
    run,          ///< `*batch`; the formula is its name
    run_or_ones,  ///< `*#batch`
    condition,
  };
  static constexpr std::uint16_t no_run = 0xffff;

  Kind kind;
  std::uint16_t tensor;
  /// Negative after the last run, where axes count from the end. For a run, the axes before it.
  std::int16_t axis;
  std::uint16_t formula;  ///< its last step
  Extent text;
  /// After the first of two runs, up to and with the second, `axis` leaves out the first one's
  /// length. A plan writes that run's register here.
  std::uint16_t past = no_run;

  [[nodiscard]] constexpr bool is_run() const {
    return kind == Kind::run || kind == Kind::run_or_ones;
  }
};

struct TensorPattern {
  DTypeSet dtypes;     ///< empty if any will do
  std::uint16_t rank;  ///< without runs
  std::uint16_t before_runs;
  bool has_run;
  bool has_two_runs;
  Extent name;
  Extent dtype_text;
  Extent shared_dtype;  ///< `$T`
  Extent axes_text;
};

struct ContractPattern {
  std::string_view text;
  Steps steps;
  SmallVector<Term, 12> terms;
  SmallVector<TensorPattern, 2> tensors;
  Complaint complaint;  ///< if it has a problem, the rest means nothing
  /// Some run broadcasts or stands beside another, and so may have to wait for other tensors.
  bool has_dependent_runs = false;
};

/// What a word such as `long` is at the start of a tensor.
enum class ForeignTypes : std::uint8_t { refused, axes };

class ContractParser : AxisListParser<ContractParser> {
 public:
  /// Fills in `pattern` from its text.
  static constexpr void parse(ContractPattern& pattern,
                              ForeignTypes foreign = ForeignTypes::refused) {
    ContractParser(pattern, foreign).contract();
  }

 private:
  friend AxisListParser;
  using Place = FormulaParser::Place;
  static constexpr Key closing_key = "where"_key;

  constexpr ContractParser(ContractPattern& pattern, ForeignTypes foreign)
      : AxisListParser(pattern.text, pattern.steps),
        pattern_(pattern),
        text_(pattern.text.data()),
        size_(pattern.text.size()),
        foreign_(foreign) {}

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
    return first_from(next.offset + next.text.size());
  }
  [[nodiscard]] constexpr char first_from(std::size_t at) const {
    while (at < size_ && text_[at] == ' ') ++at;
    return at < size_ ? text_[at] : '\0';
  }

  constexpr void tensor() {
    tensor_ = {};
    is_broadcast_ = has_nameless_run_ = false;
    if (next.kind == TokenKind::name) name();
    if (next.kind == TokenKind::name) dtypes();
    if (next.key == "$"_key) shared_dtype();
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

  /// It may be a path, as in `batch.images:` and `cache.*.0:`.
  constexpr void name() {
    const std::size_t begin = next.offset;
    std::size_t end = begin + next.text.size();
    while (end + 1 < size_ && text_[end] == '.') {
      const std::size_t step =
          text_[end + 1] == '*' ? 1 : word_length({text_ + end + 1, size_ - end - 1});
      if (step == 0) break;
      end += step + 1;
    }
    if (first_from(end) != ':') return;
    lexer.skip_to(end);
    tensor_.name = since(begin);
    lexer.skip();
  }

  constexpr void shared_dtype() {
    const std::size_t begin = lexer.take().offset;
    if (next.is_spaced || next.kind != TokenKind::name) {
      formulas.fail("write $name for an element type that tensors share", begin);
    }
    lexer.skip();
    tensor_.shared_dtype = since(begin);
  }

  constexpr void dtypes() {
    const char after = after_next();
    const bool must_be_dtype = (after == '[' || after == '|') && next.key != closing_key;
    if (!must_be_dtype && !(starts_like_dtype(text_ + next.offset, next.text.size()) &&
                            dtypes_named(next.text) != 0)) {
      return refuse_foreign_dtype();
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

  /// Taken for an axis, it would let a tensor of any type pass, and of another rank.
  constexpr void refuse_foreign_dtype() {
    const std::size_t end = next.offset + next.text.size();
    const bool stands_alone = end == size_ || text_[end] <= ' ' || text_[end] == ',';
    if (foreign_ == ForeignTypes::axes || !stands_alone) return;
    if (!is_foreign_dtype(text_ + next.offset, next.text.size())) return;
    formulas.fail(
        "write a type as float32, int64, floating or integer; an axis of this name needs "
        "parentheses here",
        next.offset);
  }

  constexpr void axis(bool in_brackets) {
    const std::size_t begin = next.offset;
    if (next.key == "..."_key || next.key == "*"_key ||
        (next.key == "#"_key && after_next() == '*')) {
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
    const std::size_t begin = next.offset;
    bool may_be_ones = lexer.accept("#");
    if (lexer.take().key == "*"_key) {
      may_be_ones = may_be_ones || (!next.is_spaced && lexer.accept("#"));
      if (next.is_spaced || next.kind != TokenKind::name) {
        formulas.fail("write *name for a run of axes, and a*b or (a b) for a product", begin);
      }
      add(may_be_ones ? Term::Kind::run_or_ones : Term::Kind::run, formulas.name_in_pattern(),
          begin);
    } else {
      if (has_nameless_run_) formulas.fail("a tensor has at most one '...'", begin);
      has_nameless_run_ = true;
    }
    is_broadcast_ = is_broadcast_ || may_be_ones;
    if (tensor_.has_run) {
      second_run(begin);
    } else {
      tensor_.before_runs = tensor_.rank;
    }
    tensor_.has_run = true;
    pattern_.has_dependent_runs |= may_be_ones || tensor_.has_two_runs;
    first_after_run_ = pattern_.terms.size();
  }

  constexpr void second_run(std::size_t begin) {
    if (tensor_.has_two_runs) formulas.fail("a tensor has at most two runs of axes", begin);
    if (is_broadcast_) formulas.fail("a run with '#' must be the only one of its tensor", begin);
    tensor_.has_two_runs = true;
    for (std::size_t i = first_after_run_; i < pattern_.terms.size(); ++i) {
      pattern_.terms[i].past = 0;
    }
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
  ForeignTypes foreign_;
  TensorPattern tensor_{};
  bool is_broadcast_ = false;  ///< a run of this tensor is
  bool has_nameless_run_ = false;
  std::uint16_t tensor_index_ = 0;
  std::size_t first_after_run_ = 0;  ///< a term
};

}  // namespace dimwise::notation
