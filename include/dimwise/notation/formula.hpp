// A parsed formula, and the words of the language. Internal: dimwise::notation may change in any
// release.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/core/small_vector.hpp"
#include "dimwise/notation/lexer.hpp"

namespace dimwise::notation {

enum class Type : std::uint8_t { integer, real, condition };

/// `a > b` is held as `b < a`, `x in (a, b)` as two equalities, and `min` of many in pairs.
enum class Op : std::uint8_t {
  // No operands.
  literal,  // an integer, True or False: see `value`
  decimal,  // see `text`
  name,
  // One operand.
  negate,
  abs,
  sqrt,
  floor,
  ceil,
  trunc,
  f32,
  f64,
  logical_not,
  // Two.
  add,
  subtract,
  multiply,
  divide,
  floor_divide,
  modulo,
  power,
  min,
  max,
  broadcast,
  less,
  less_equal,
  equal,
  not_equal,
  logical_and,
  logical_or,
  // The condition, then the value if it holds, then the value if not.
  select,
};

constexpr std::size_t operand_count(Op op) {
  return op < Op::negate ? 0 : op < Op::add ? 1 : op < Op::select ? 2 : 3;
}

using StepIndex = std::uint32_t;

struct Step {
  Op op = Op::literal;
  Type type = Type::integer;
  std::array<StepIndex, 3> operands{};
  std::int64_t value = 0;  ///< of a literal; for a name, its Key
  std::string_view text;   ///< its token, which is a view of the parsed text
  std::size_t offset = 0;  ///< of its token, in bytes
};

/// Operands come before the steps that use them, so that one loop can work out a formula of any
/// length. The last step gives the result.
using Steps = SmallVector<Step, 16>;

struct Function {
  Spelling name;
  Op op;
};

inline constexpr std::array<Function, 10> functions = {{
    {"min", Op::min},
    {"max", Op::max},
    {"abs", Op::abs},
    {"broadcast", Op::broadcast},
    {"sqrt", Op::sqrt},
    {"floor", Op::floor},
    {"ceil", Op::ceil},
    {"trunc", Op::trunc},
    {"f32", Op::f32},
    {"f64", Op::f64},
}};

constexpr const Function* find_function(Key key) {
  if (key < 0x80) return nullptr;
  for (const Function& function : functions) {
    if (function.name.key == key) return &function;
  }
  return nullptr;
}

/// All of Python's, since Python must be able to evaluate a formula.
inline constexpr Spelling keywords[] = {
    "False", "None",     "True",  "and",    "as",   "assert", "async",  "await",    "break",
    "class", "continue", "def",   "del",    "elif", "else",   "except", "finally",  "for",
    "from",  "global",   "if",    "import", "in",   "is",     "lambda", "nonlocal", "not",
    "or",    "pass",     "raise", "return", "try",  "while",  "with",   "yield"};

constexpr bool is_keyword(Key key) {
  if (key < 0x80) return false;
  for (const Spelling& keyword : keywords) {
    if (keyword.key == key) return true;
  }
  return false;
}

/// Whether a word is a keyword or a function, and so cannot name a size.
constexpr bool is_reserved(std::string_view word) {
  const Key key = key_of(word);
  return is_keyword(key) || find_function(key) != nullptr;
}

/// Whether the whole text can name a size.
constexpr bool is_name(std::string_view text) {
  return !text.empty() && !is_digit(text[0]) && word_length(text) == text.size() &&
         !is_reserved(text);
}

}  // namespace dimwise::notation
