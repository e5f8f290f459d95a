// The parser of formulas, the same at compile time and run time. docs/notation.md has the grammar.
// Internal: dimwise::notation may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "dimwise/core/checked.hpp"
#include "dimwise/notation/formula.hpp"
#include "dimwise/notation/lexer.hpp"

namespace dimwise::notation {

struct SyntaxError {
  std::string_view problem;  ///< a string literal
  std::size_t offset = 0;    ///< in bytes; see `column_of`
};

/// Reads formulas from a lexer that a larger grammar may share, and checks their types.
///
/// After the first error no token is taken and no step is added, so every loop ends and callers
/// need to check only once, at the end.
class FormulaParser {
 public:
  /// Bounds the recursion.
  static constexpr int max_nesting = 500;

  /// Where in a pattern a formula stands, which decides what a space means.
  enum class Place : std::uint8_t { free, among_axes, enclosed };

  constexpr FormulaParser(Lexer& lexer, Steps& steps)
      : lexer_(lexer), next_(lexer.peek()), steps_(steps) {}

  /// Reads up to the first token that cannot continue the formula.
  constexpr StepIndex formula() { return expression(Level::select); }

  // In a pattern `^` is a power, `()` is 1, and a function's name is free unless it touches a '('.

  constexpr StepIndex size_in_pattern(Place place) {
    in_pattern_ = true;
    place_ = place;
    return require_integer(expression(Level::select));
  }
  /// Reads one operand of `and`, or a whole condition.
  constexpr StepIndex condition_in_pattern(bool stops_at_and) {
    in_pattern_ = true;
    place_ = Place::free;
    return expression(stops_at_and ? Level::invert : Level::select);
  }
  /// Takes the next token as a name.
  constexpr StepIndex name_in_pattern() {
    in_pattern_ = true;
    if (next_.kind != TokenKind::name) return fail_at_next("expected a name");
    const Token token = lexer_.take();
    if (next_.key == "("_key && !next_.is_spaced) return fail("expected a name", token.offset);
    return word(token);
  }

  constexpr StepIndex integer(const Token& token) {
    std::int64_t value = 0;
    for (const char c : token.text) {
      const int digit = c - '0';
      if (value > (detail::int64_max - digit) / 10) {
        return fail("the number does not fit in 64 bits", token.offset);
      }
      value = value * 10 + digit;
    }
    if (value != 0 && token.text[0] == '0') return fail("malformed number", token.offset);
    return leaf(Op::literal, Type::integer, token, value);
  }

  constexpr bool accept(Spelling spelling) {
    if (failed_ || next_.key != spelling.key) return false;
    lexer_.skip();
    return true;
  }
  constexpr void expect(Spelling spelling, const char* problem) {
    if (!accept(spelling)) fail_at_next(problem);
  }

  [[nodiscard]] constexpr bool failed() const { return failed_; }
  [[nodiscard]] constexpr std::optional<SyntaxError> error() const {
    if (!failed_) return std::nullopt;
    return error_;
  }
  constexpr StepIndex fail(std::string_view problem, std::size_t offset) {
    if (!failed_) error_ = SyntaxError{problem, offset};
    failed_ = true;
    return 0;
  }
  /// Blames the next token, with a better hint than `problem` where there is one.
  constexpr StepIndex fail_at_next(std::string_view problem) {
    const Token& next = lexer_.peek();
    if (next.kind == TokenKind::invalid) {
      const bool numeric = is_digit(next.text[0]) || (next.text[0] == '.' && next.text.size() > 1);
      problem = numeric ? "malformed number" : "unexpected character";
    }
    if (next.is("^") && !in_pattern_) problem = "write ** for a power";
    if (next.is("=")) problem = "write == to compare";
    return fail(problem, next.offset);
  }

 private:
  /// Python's precedence, loosest first.
  enum class Level : std::uint8_t {
    none,
    select,
    any,
    all,
    invert,
    compare,
    sum,
    term,
    sign,
    power
  };

  struct Infix {
    Level level = Level::none;
    Op op = Op::literal;
  };

  static constexpr Infix infix(Key key) {
    switch (key) {
      case "+"_key: return {Level::sum, Op::add};
      case "-"_key: return {Level::sum, Op::subtract};
      case "*"_key: return {Level::term, Op::multiply};
      case "/"_key: return {Level::term, Op::divide};
      case "//"_key: return {Level::term, Op::floor_divide};
      case "%"_key: return {Level::term, Op::modulo};
      case "**"_key: return {Level::power, Op::power};
      case "<"_key:
      case ">"_key: return {Level::compare, Op::less};
      case "<="_key:
      case ">="_key: return {Level::compare, Op::less_equal};
      case "=="_key:
      case "in"_key: return {Level::compare, Op::equal};
      case "!="_key:
      case "not"_key: return {Level::compare, Op::not_equal};
      case "and"_key: return {Level::all, Op::logical_and};
      case "or"_key: return {Level::any, Op::logical_or};
      case "if"_key: return {Level::select, Op::select};
      default: return {};
    }
  }
  static constexpr Level right_operand_level(Level level) {
    if (level == Level::power) return Level::sign;
    return static_cast<Level>(static_cast<int>(level) + 1);
  }

  /// A formula whose operators bind at least as tightly as `loosest`.
  constexpr StepIndex expression(Level loosest) {
    if (failed_) return 0;
    if (nesting_ == max_nesting) return fail("nested too deeply", next_.offset);
    if (place_ == Place::among_axes && nesting_ > 0 && next_.is_spaced) {
      return fail("a space separates axes; put a formula with spaces in parentheses", next_.offset);
    }
    ++nesting_;
    StepIndex left = operand(loosest);
    while (!failed_ && !(place_ == Place::among_axes && next_.is_spaced)) {
      const Infix next = infix(next_.key == "^"_key && in_pattern_ ? "**"_key : next_.key);
      if (next.level == Level::none && loosest <= Level::term && at_neighbour()) {
        const Token token = next_;
        left = add(Op::multiply, token, left, expression(Level::sign));
      } else if (next.level < loosest) {
        break;
      } else if (next.level == Level::compare) {
        left = comparisons(left);
      } else if (next.level == Level::select) {
        left = selection(left);
      } else {
        const Token token = lexer_.take();
        left = add(next.op, token, left, expression(right_operand_level(next.level)));
      }
    }
    --nesting_;
    return left;
  }

  /// Whether the next token starts a factor that follows another with no operator between.
  [[nodiscard]] constexpr bool at_neighbour() const {
    if (place_ != Place::enclosed) return false;
    if (next_.kind == TokenKind::name) return next_.key != "else"_key && next_.key != "where"_key;
    return next_.kind == TokenKind::integer || next_.key == "("_key;
  }

  /// Inside the parentheses of a pattern, neighbours multiply.
  constexpr Place enclose() {
    const Place outside = place_;
    if (in_pattern_) place_ = Place::enclosed;
    return outside;
  }

  constexpr StepIndex operand(Level loosest) {
    if (next_.key == "("_key) {
      lexer_.skip();
      const Place outside = enclose();
      const bool is_empty = in_pattern_ && next_.key == ")"_key;
      const StepIndex inner =
          is_empty ? leaf(Op::literal, Type::integer, next_, 1) : expression(Level::select);
      place_ = outside;
      expect(")", "expected ')'");
      return inner;
    }
    if (next_.kind == TokenKind::integer) return integer(lexer_.take());
    if (next_.kind == TokenKind::decimal) return leaf(Op::decimal, Type::real, lexer_.take());
    if (next_.kind != TokenKind::name && next_.key != "-"_key && next_.key != "+"_key) {
      return fail_at_next("expected a number, a name or '('");
    }

    const Token token = lexer_.take();
    switch (token.key) {
      case "-"_key: return add(Op::negate, token, expression(Level::sign));
      case "+"_key: return require_number(expression(Level::sign));
      case "True"_key: return leaf(Op::literal, Type::condition, token, 1);
      case "False"_key: return leaf(Op::literal, Type::condition, token, 0);
      case "not"_key:
        if (loosest > Level::invert) break;
        return add(Op::logical_not, token, expression(Level::invert));
      default: break;
    }
    return word(token);
  }

  constexpr StepIndex word(const Token& token) {
    const bool is_called = next_.key == "("_key && !next_.is_spaced;
    if (is_called || !in_pattern_) {
      if (const Function* function = find_function(token.key)) return call(function->op, token);
    }
    if (is_keyword(token.key) || (in_pattern_ && token.key == "where"_key)) {
      return fail("a keyword cannot name a size", token.offset);
    }
    if (is_called) return fail("no such function", token.offset);
    if (in_pattern_ && token.key == "_"_key) {
      return fail("'_' stands for a whole axis; give this part a name", token.offset);
    }
    return leaf(Op::name, Type::integer, token, static_cast<std::int64_t>(token.key));
  }

  constexpr StepIndex call(Op op, const Token& name) {
    expect("(", "expected '(' after a function's name");
    const Place outside = enclose();
    StepIndex result = formula();
    if (operand_count(op) == 1) {
      result = add(op, name, result);
    } else {
      expect(",", "expected ',' and a second argument");
      do {
        result = add(op, name, result, formula());
      } while (op != Op::broadcast && accept(","));
    }
    place_ = outside;
    expect(")", "expected ')'");
    return result;
  }

  constexpr StepIndex selection(StepIndex yes) {
    const Token token = lexer_.take();
    const StepIndex when = expression(Level::any);
    expect("else", "expected 'else'");
    return add(Op::select, token, when, yes, formula());
  }

  /// A chain such as `1 <= n < m` means that each link holds.
  constexpr StepIndex comparisons(StepIndex left) {
    std::optional<StepIndex> chain;
    while (!failed_ && infix(next_.key).level == Level::compare) {
      const Token token = lexer_.take();
      const Op op = infix(token.key).op;
      StepIndex link = 0;
      if (token.kind == TokenKind::name) {
        link = membership(op, token, left);
      } else {
        const StepIndex right = expression(Level::sum);
        link = token.text[0] == '>' ? add(op, token, right, left) : add(op, token, left, right);
        left = right;
      }
      chain = chain ? add(Op::logical_and, token, *chain, link) : link;
    }
    return chain.value_or(0);
  }

  constexpr StepIndex membership(Op op, const Token& token, StepIndex item) {
    if (op == Op::not_equal) expect("in", "expected 'in' after 'not'");
    expect("(", "expected a list such as (0, 7)");
    // Neighbours do not multiply here: `(0 7)` lacks a comma.
    const Place outside = place_;
    place_ = Place::free;
    StepIndex result = add(op, token, item, formula());
    expect(",", "expected ','");
    while (!failed_ && !next_.is(")")) {
      const StepIndex next = add(op, token, item, formula());
      result = add(op == Op::equal ? Op::logical_or : Op::logical_and, token, result, next);
      if (!accept(",")) break;
    }
    place_ = outside;
    expect(")", "expected ')'");
    if (infix(next_.key).level >= Level::compare) fail_at_next("a list must end a comparison");
    return result;
  }

  constexpr StepIndex leaf(Op op, Type type, const Token& token, std::int64_t value = 0) {
    return append({op, type, {}, value, token.text, token.offset});
  }
  constexpr StepIndex add(Op op, const Token& token, StepIndex a, StepIndex b = 0,
                          StepIndex c = 0) {
    if (failed_) return 0;
    return append({op, result_type(op, a, b, c), {a, b, c}, 0, token.text, token.offset});
  }
  constexpr StepIndex append(const Step& step) {
    if (failed_) return 0;
    steps_.push_back(step);
    return static_cast<StepIndex>(steps_.size() - 1);
  }

  constexpr Type result_type(Op op, StepIndex a, StepIndex b, StepIndex c) {
    if (op < Op::add) b = a;
    switch (op) {
      case Op::logical_not:
      case Op::logical_and:
      case Op::logical_or:
        require_condition(a);
        require_condition(b);
        return Type::condition;
      case Op::select: require_condition(a); return common_type(b, c);
      case Op::floor_divide:
      case Op::modulo:
      case Op::power:
      case Op::broadcast:
        require_integer(a);
        require_integer(b);
        return Type::integer;
      case Op::less:
      case Op::less_equal:
      case Op::equal:
      case Op::not_equal: common_type(a, b); return Type::condition;
      case Op::floor:
      case Op::ceil:
      case Op::trunc: require_number(a); return Type::integer;
      case Op::divide:
      case Op::sqrt:
      case Op::f32:
      case Op::f64: common_type(a, b); return Type::real;
      default: return common_type(a, b);
    }
  }
  constexpr Type common_type(StepIndex a, StepIndex b) {
    const Step* const steps = steps_.data();
    if (steps[a].type == Type::integer && steps[b].type == Type::integer) return Type::integer;
    require_number(a);
    require_number(b);
    return Type::real;
  }
  constexpr StepIndex require_number(StepIndex index) {
    if (failed_ || steps_[index].type != Type::condition) return index;
    return fail("expected a number, not a condition", steps_[index].offset);
  }
  constexpr StepIndex require_integer(StepIndex index) {
    if (failed_ || steps_.data()[index].type == Type::integer) return index;
    require_number(index);
    return fail("expected an integer; use //, floor, ceil or trunc", steps_[index].offset);
  }
  constexpr void require_condition(StepIndex index) {
    if (steps_[index].type != Type::condition) {
      fail("expected a condition, not a number", steps_[index].offset);
    }
  }

  Lexer& lexer_;
  const Token& next_;
  Steps& steps_;
  SyntaxError error_;
  bool failed_ = false;
  bool in_pattern_ = false;
  Place place_ = Place::free;
  int nesting_ = 0;
};

struct ParsedFormula {
  Steps steps;  ///< meaningless if there is an error
  std::optional<SyntaxError> error;
};

/// Parses the whole text, which must outlive the result.
constexpr ParsedFormula parse_formula(std::string_view text) {
  ParsedFormula parsed;
  Lexer lexer(text);
  FormulaParser parser(lexer, parsed.steps);
  parser.formula();
  if (lexer.peek().kind != TokenKind::end) {
    parser.fail_at_next(lexer.peek().is(")") ? "')' closes nothing" : "expected an operator");
  }
  parsed.error = parser.error();
  return parsed;
}

}  // namespace dimwise::notation
