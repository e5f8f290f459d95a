// A contract, planned: straight-line code over numbered registers, and what an error needs to put
// a failure into words. Internal: dimwise::contract may change in any release.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "dimwise/notation/arithmetic.hpp"
#include "dimwise/notation/contract_pattern.hpp"

namespace dimwise::contract {

using Index = std::uint16_t;
inline constexpr Index none = 0xffff;

/// `target`, `a` and `b` are registers unless said otherwise. Runs of axes have their own.
enum class Opcode : std::uint8_t {
  rank_is,        ///< tensor a has `value` axes
  rank_at_least,  ///< likewise
  same_dtype,     ///< tensor a has the type of tensor b
  dtype_in,       ///< tensor a has a type in the set `value`
  given_size,     ///< target = the given size number a
  given_run,      ///< run target = the given run number a
  same_size,      ///< a == b
  same_run,       ///< run a == run b
  run_or_ones,    ///< run b broadcasts to run a
  broadcast_run,  ///< run target = run a broadcast with run b, kept in the registers from `value`
  /// Run target = the first of two in tensor a. It is as long as run b if `op` is `equal`, and else
  /// takes what b leaves. `value` holds the axes before it, and in its upper half all that are
  /// fixed.
  first_run,
  axis,           ///< target = axis `value` of tensor a
  run,            ///< run target = tensor a without its first `value` axes and its last b
  expect,         ///< axis `value` of tensor a is b
  expect_or_one,  ///< likewise, or it is 1
  require,        ///< a is true
  constant,       ///< target = value
  integer,        ///< target = a op b; for `select`, a ? b : register `value`
  real,           ///< target = a op b, where these hold the bits of doubles
  to_real,        ///< target = a as a double
  // Undoing a step of a formula, to find the unknown whose register is `value`.
  quotient,   ///< target * b == a
  root,       ///< target ** b == a
  logarithm,  ///< b ** target == a
  solution,   ///< target = a, which must be a size
};

struct Instruction {
  Opcode opcode;
  notation::Op op;
  Index target;
  Index a;
  Index b;
  /// Unless it is `none`, a fault counts only if this register is true. So there are no jumps.
  Index guard;
  Index term;  ///< the one to blame, or `none`
  /// Unless it is `none`, the length of this run is added to `value`.
  Index past;
  std::int64_t value;
};

/// The most axes that a run may have if only broadcasting gives it.
inline constexpr std::int64_t longest_broadcast = 64;

/// A name that is known before the match.
struct Given {
  std::string_view name;
  bool is_run = false;
  /// It comes from an earlier match, so the pattern need not mention it.
  bool is_carried = false;
};

/// Sizes come first, and size number n lives in register n. Runs follow in the same way.
struct Symbol {
  const char* name;
  Index length;
  Index ready;  ///< the instruction that gives its value, or `none`
  notation::Key key;

  [[nodiscard]] constexpr std::string_view view() const { return {name, length}; }
};

struct Counts {
  std::size_t instructions = 0;
  std::size_t terms = 0;
  std::size_t tensors = 0;
  std::size_t sizes = 0;
  std::size_t runs = 0;
  std::size_t registers = 0;
  std::size_t run_registers = 0;
};

/// It owns nothing.
struct Program {
  std::string_view pattern;
  const Instruction* code = nullptr;
  const notation::Term* terms = nullptr;
  const notation::TensorPattern* tensors = nullptr;
  const Symbol* symbols = nullptr;
  Counts counts;

  /// The number of the symbol with this name, or `none`.
  [[nodiscard]] constexpr Index find(std::string_view name) const {
    for (std::size_t i = 0; i < counts.sizes + counts.runs; ++i) {
      if (symbols[i].length == name.size() && symbols[i].view() == name) {
        return static_cast<Index>(i);
      }
    }
    return none;
  }
};

}  // namespace dimwise::contract
