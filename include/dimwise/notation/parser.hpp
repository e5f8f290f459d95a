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

  constexpr FormulaParser(Lexer& lexer, Steps& steps) : lexer_(lexer), steps_(steps) {}

  /// Reads up to the first token that cannot continue the formula.
  constexpr StepIndex formula() { return expression(Level::select); }

  [[nodiscard]] constexpr const std::optional<SyntaxError>& error() const { return error_; }
  constexpr StepIndex fail(std::string_view problem, std::size_t offset) {
    if (!error_) error_ = SyntaxError{problem, offset};
    return 0;
  }
  /// Blames the next token, with a better hint than `problem` where there is one.
  constexpr StepIndex fail_at_next(std::string_view problem) {
    const Token& next = lexer_.peek();
    if (next.kind == TokenKind::invalid) {
      const bool numeric = is_digit(next.text[0]) || (next.text[0] == '.' && next.text.size() > 1);
      problem = numeric ? "malformed number" : "unexpected character";
    }
    if (next.is("^")) problem = "write ** for a power";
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

  static constexpr Infix infix(const Token& token) {
    if (token.is("+")) return {Level::sum, Op::add};
    if (token.is("-")) return {Level::sum, Op::subtract};
    if (token.is("*")) return {Level::term, Op::multiply};
    if (token.is("/")) return {Level::term, Op::divide};
    if (token.is("//")) return {Level::term, Op::floor_divide};
    if (token.is("%")) return {Level::term, Op::modulo};
    if (token.is("**")) return {Level::power, Op::power};
    if (token.is("<") || token.is(">")) return {Level::compare, Op::less};
    if (token.is("<=") || token.is(">=")) return {Level::compare, Op::less_equal};
    if (token.is("==") || token.is("in")) return {Level::compare, Op::equal};
    if (token.is("!=") || token.is("not")) return {Level::compare, Op::not_equal};
    if (token.is("and")) return {Level::all, Op::logical_and};
    if (token.is("or")) return {Level::any, Op::logical_or};
    if (token.is("if")) return {Level::select, Op::select};
    return {};
  }
  static constexpr Level right_operand_level(Level level) {
    if (level == Level::power) return Level::sign;
    return static_cast<Level>(static_cast<int>(level) + 1);
  }

  constexpr bool accept(std::string_view spelling) { return !error_ && lexer_.accept(spelling); }
  constexpr void expect(std::string_view spelling, std::string_view problem) {
    if (!accept(spelling)) fail_at_next(problem);
  }

  /// A formula whose operators bind at least as tightly as `loosest`.
  constexpr StepIndex expression(Level loosest) {
    if (error_) return 0;
    if (nesting_ == max_nesting) return fail("nested too deeply", lexer_.peek().offset);
    ++nesting_;
    StepIndex left = operand(loosest);
    while (!error_) {
      const auto [level, op] = infix(lexer_.peek());
      if (level < loosest) break;
      if (level == Level::compare) {
        left = comparisons(left);
      } else if (level == Level::select) {
        left = selection(left);
      } else {
        const Token token = lexer_.take();
        left = add(op, token, left, expression(right_operand_level(level)));
      }
    }
    --nesting_;
    return left;
  }

  constexpr StepIndex operand(Level loosest) {
    const Token token = lexer_.peek();
    if (accept("(")) {
      const StepIndex inner = formula();
      expect(")", "expected ')'");
      return inner;
    }
    if (accept("-")) return add(Op::negate, token, expression(Level::sign));
    if (accept("+")) {
      const StepIndex inner = expression(Level::sign);
      require_number(inner);
      return inner;
    }
    if (loosest <= Level::invert && accept("not")) {
      return add(Op::logical_not, token, expression(Level::invert));
    }
    if (accept("True")) return leaf(Op::literal, Type::condition, token, 1);
    if (accept("False")) return leaf(Op::literal, Type::condition, token, 0);
    if (token.kind == TokenKind::integer) return integer(lexer_.take());
    if (token.kind == TokenKind::decimal) return leaf(Op::decimal, Type::real, lexer_.take());
    if (token.kind != TokenKind::name) return fail_at_next("expected a number, a name or '('");

    lexer_.take();
    if (const Function* function = find_function(token.text)) return call(function->op, token);
    if (is_reserved(token.text)) return fail("a keyword cannot name a size", token.offset);
    const Token& next = lexer_.peek();
    if (next.is("(") && next.offset == token.offset + token.text.size()) {
      return fail("no such function", token.offset);
    }
    return leaf(Op::name, Type::integer, token);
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

  constexpr StepIndex call(Op op, const Token& name) {
    expect("(", "expected '(' after a function's name");
    StepIndex result = formula();
    if (operand_count(op) == 1) {
      result = add(op, name, result);
    } else {
      expect(",", "expected ',' and a second argument");
      do {
        result = add(op, name, result, formula());
      } while (op != Op::broadcast && accept(","));
    }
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
    while (!error_ && infix(lexer_.peek()).level == Level::compare) {
      const Token token = lexer_.take();
      const Op op = infix(token).op;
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
    StepIndex result = add(op, token, item, formula());
    expect(",", "expected ','");
    while (!error_ && !lexer_.peek().is(")")) {
      const StepIndex next = add(op, token, item, formula());
      result = add(op == Op::equal ? Op::logical_or : Op::logical_and, token, result, next);
      if (!accept(",")) break;
    }
    expect(")", "expected ')'");
    if (infix(lexer_.peek()).level >= Level::compare) fail_at_next("a list must end a comparison");
    return result;
  }

  constexpr StepIndex leaf(Op op, Type type, const Token& token, std::int64_t value = 0) {
    return append({op, type, {}, value, token.text, token.offset});
  }
  constexpr StepIndex add(Op op, const Token& token, StepIndex a, StepIndex b = 0,
                          StepIndex c = 0) {
    if (error_) return 0;
    return append({op, result_type(op, a, b, c), {a, b, c}, 0, token.text, token.offset});
  }
  constexpr StepIndex append(const Step& step) {
    if (error_) return 0;
    steps_.push_back(step);
    return static_cast<StepIndex>(steps_.size() - 1);
  }

  constexpr Type result_type(Op op, StepIndex a, StepIndex b, StepIndex c) {
    if (operand_count(op) == 1) b = a;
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
    require_number(a);
    require_number(b);
    return steps_[a].type == Type::real ? Type::real : steps_[b].type;
  }
  constexpr void require_number(StepIndex index) {
    if (error_ || steps_[index].type != Type::condition) return;
    fail("expected a number, not a condition", steps_[index].offset);
  }
  constexpr void require_integer(StepIndex index) {
    require_number(index);
    if (steps_[index].type == Type::real) {
      fail("expected an integer; use //, floor, ceil or trunc", steps_[index].offset);
    }
  }
  constexpr void require_condition(StepIndex index) {
    if (steps_[index].type != Type::condition) {
      fail("expected a condition, not a number", steps_[index].offset);
    }
  }

  Lexer& lexer_;
  Steps& steps_;
  std::optional<SyntaxError> error_;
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
