// Puts a failed match into words. Internal: dimwise::contract may change in any release.
//
// Every file that uses a contract compiles this, so it is written to make little code: sentences
// are templates, which one loop fills in.
#pragma once

#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>

#include "dimwise/contract/machine.hpp"
#include "dimwise/contract/names.hpp"
#include "dimwise/contract/shape_error.hpp"
#include "dimwise/core/compiler.hpp"

namespace dimwise::contract {

/// A match that has stopped at a fault.
struct Failure {
  const Program& program;
  const Memory& memory;
  Stop stop;
  /// In the order that the plan was made for. Only their names and origins are read.
  const Binding* bindings;
  std::source_location where;
};

class Explainer {
 public:
  DIMWISE_COLD DIMWISE_NOINLINE static ShapeError explain(const Failure& failure) {
    Explainer explainer(failure);
    const char* const code = explainer.write();
    return {code, explainer.text_, explainer.tensor_, explainer.axis_};
  }

 private:
  struct Verdict {
    const char* code;
    const char* sentence;
  };

  explicit Explainer(const Failure& failure)
      : failure_(failure),
        program_(failure.program),
        memory_(failure.memory),
        at_(program_.code[failure.stop.instruction]) {}

  const char* write() {
    if (failure_.where.line() != 0) {
      put(failure_.where.file_name());
      put(":");
      put(failure_.where.line());
      put(": ");
    }
    focus(at_);
    const int tensor = tensor_;
    const int axis = axis_;
    const Verdict verdict = judge();
    say(verdict.sentence);
    put("\n  pattern  ");
    put(program_.pattern);
    // With many tensors, the one at fault would be lost among the others.
    constexpr std::size_t few = 8;
    for (std::size_t i = 0; i < program_.counts.tensors; ++i) {
      tensor_ = static_cast<int>(i);
      if (program_.counts.tensors > few && tensor_ != tensor) continue;
      say(is_lone() ? "\n  shape    $S" : "\n  shape    $S of $T");
    }
    list_symbols();
    tensor_ = tensor;
    axis_ = axis;
    return verdict.code;
  }

  [[nodiscard]] Verdict judge() const {
    const bool is_axis = axis_ >= 0;
    switch (failure_.stop.fault) {
      case Fault::negative_size:
        return {"negative-size", term_ == nullptr ? "$G = $g is given, but no size is negative"
                                 : axis_ < 0      ? "$t is $r in $T, but no size is negative"
                                                  : "$X is $s, but no size is negative"};
      case Fault::no_solution:
        return {"no-solution", at_.opcode == Opcode::solution
                                   ? "$X is $s, for which $t would need $U = $a, below 0"
                                   : "$X is $s, but no whole $U makes $t equal that"};
      case Fault::undetermined:
        return {"undetermined", "$X is $s, which $t equals for every $U; give $U"};
      case Fault::overflow:
        return {"overflow", is_axis ? "$X is $s, but $t overflows" : "$t overflows"};
      case Fault::division_by_zero:
        return {"division-by-zero",
                is_axis ? "$X is $s, but $t divides by zero" : "$t divides by zero"};
      case Fault::out_of_domain:
        return {"out-of-domain", "$t has a negative exponent, or the root of a negative number"};
      default: return judge_mismatch();
    }
  }

  [[nodiscard]] Verdict judge_mismatch() const {
    switch (at_.opcode) {
      case Opcode::rank_is:
      case Opcode::rank_at_least:
        if (memory_.tensors[tensor_].rank < 0) {
          return {"not-a-tensor", "$T is null, undefined or not a dense tensor"};
        }
        return {"wrong-rank", at_.opcode == Opcode::rank_is
                                  ? "$T has rank $R, but '$A' needs $v"
                                  : "$T has rank $R, but '$A' needs at least $v"};
      case Opcode::first_run: return {"wrong-rank", "$T has rank $R, too few axes for '$A'"};
      case Opcode::same_dtype:
        return {"wrong-dtype", memory_.tensors[tensor_].dtype == DType::unknown
                                   ? "$T has no known element type to share as $V"
                                   : "$T is $d, but $V is $o"};
      case Opcode::dtype_in:
        return {"wrong-dtype", memory_.tensors[tensor_].has_dtype
                                   ? "$T is $d, but must be $D"
                                   : "$T has no element type, but must be $D"};
      case Opcode::run_or_ones: return {"wrong-size", "$t is $q in $T, but must broadcast to $p"};
      case Opcode::require: return {"broken-condition", "$t does not hold"};
      case Opcode::same_size: return {"binding-conflict", "$G is given twice, as $a and as $b"};
      case Opcode::same_run:
        if (term_ == nullptr) return {"binding-conflict", "$G is given twice, as $p and as $q"};
        return {"wrong-size", "$t is $q in $T, but must be $p"};
      case Opcode::expect_or_one: return {"wrong-size", "$X is $s, but $t needs $b or 1"};
      default:
        return {"wrong-size", notation::is_digit(program_.pattern[term_->text.begin]) &&
                                      (&at_)[-1].opcode == Opcode::constant
                                  ? "$X is $s, but must be $b"
                                  : "$X is $s, but $t is $b"};
    }
  }

  void list_symbols() {
    const Counts& counts = program_.counts;
    for (std::size_t step = 0; step < failure_.stop.instruction; ++step) {
      for (std::size_t i = 0; i < counts.sizes + counts.runs; ++i) {
        if (program_.symbols[i].ready != step) continue;
        const Instruction& source = program_.code[step];
        focus(source);
        put("\n  ");
        put(program_.symbols[i].view());
        put(" = ");
        i < counts.sizes ? put(memory_.registers[i]) : put(memory_.runs[i - counts.sizes]);
        say(term_ == nullptr ? (binding_->is_carried ? ", from the match of '$E'" : ", given")
            : axis_ < 0      ? ", from $T"
            : source.opcode == Opcode::axis ? ", from $X"
                                            : ", from $t on $X");
      }
    }
  }

  /// Finds the term, tensor, axis and binding that an instruction is about.
  DIMWISE_NOINLINE void focus(const Instruction& instruction) {
    term_ = instruction.term == none ? nullptr : program_.terms + instruction.term;
    tensor_ = axis_ = ShapeError::nowhere;
    if (instruction.opcode <= Opcode::dtype_in) {
      tensor_ = instruction.a;
    } else if (term_ == nullptr) {
      const bool reads = instruction.opcode <= Opcode::given_run;
      const Instruction& reader = reads ? instruction : (&instruction)[-1];
      const bool is_run = reader.opcode == Opcode::given_run;
      int to_skip = reader.a;
      binding_ = failure_.bindings;
      while (binding_->is_run != is_run || to_skip-- > 0) ++binding_;
    } else if (term_->kind != notation::Term::Kind::condition) {
      tensor_ = term_->tensor;
      if (term_->is_run()) return;
      axis_ = term_->axis + (term_->axis < 0 ? static_cast<int>(memory_.tensors[tensor_].rank) : 0);
      if (term_->past != none) axis_ += static_cast<int>(memory_.runs[term_->past].count);
    }
  }

  [[nodiscard]] bool is_lone() const {
    return program_.counts.tensors == 1 && program_.tensors->name.end == 0;
  }

  DIMWISE_NOINLINE void say(const char* sentence) {
    for (; *sentence != '\0'; ++sentence) {
      *sentence == '$' ? fill_in(*++sentence) : put(std::string_view(sentence, 1));
    }
  }

  void fill_in(char field) {
    const std::size_t index = tensor_ < 0 ? 0 : static_cast<std::size_t>(tensor_);
    const ShapeRef& tensor = memory_.tensors[index];
    const notation::TensorPattern& wanted = program_.tensors[index];
    switch (field) {
      case 'T':
        if (wanted.name.end != 0) return put(wanted.name);
        return say(is_lone() ? "the tensor" : "tensor $n");
      case 'X': return say(is_lone() ? "axis $x" : "axis $x of $T");
      case 'S':
        if (tensor.rank < 0) return put("none");
        if (tensor.has_dtype) say("$d ");
        return put(Run{tensor.sizes, tensor.rank});
      case 'n': return put(tensor_);
      case 'x': return put(axis_);
      case 's': return put(tensor.sizes[axis_]);
      case 'R': return put(tensor.rank);
      case 'A': return put(wanted.axes_text);
      case 'd': return put(dtype_name(tensor.dtype));
      case 'D': return put(wanted.dtype_text);
      case 'V': return put(wanted.shared_dtype);
      case 'o': return put(dtype_name(memory_.tensors[at_.b].dtype));
      case 't': return put(term_->text);
      case 'U': return put(program_.symbols[at_.value].view());
      case 'G': return put(binding_->name);
      case 'E': return put(binding_->earlier_pattern);
      case 'g': return binding_->is_run ? say("$r") : put(memory_.registers[at_.target]);
      case 'v': return put(at_.value);
      case 'a': return put(memory_.registers[at_.a]);
      case 'b': return put(memory_.registers[at_.b]);
      default: return put(memory_.runs[field == 'p' ? at_.a : field == 'q' ? at_.b : at_.target]);
    }
  }

  DIMWISE_NOINLINE void put(std::string_view text) { text_.append(text.data(), text.size()); }
  DIMWISE_NOINLINE void put(notation::Extent extent) { put(extent.in(program_.pattern)); }
  DIMWISE_NOINLINE void put(std::int64_t number) { put(std::to_string(number)); }
  DIMWISE_NOINLINE void put(Run run) {
    put("[");
    for (std::int64_t i = 0; i < run.count; ++i) {
      if (i > 0) put(", ");
      put(run.sizes[i]);
    }
    put("]");
  }

  const Failure& failure_;
  const Program& program_;
  const Memory& memory_;
  const Instruction& at_;
  const notation::Term* term_ = nullptr;
  const Binding* binding_ = nullptr;
  int tensor_ = ShapeError::nowhere;
  int axis_ = ShapeError::nowhere;
  std::string text_;
};

}  // namespace dimwise::contract
