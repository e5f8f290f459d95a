#include <bit>
#include <unordered_map>

#include "symbolic/compile.hpp"
#include "symbolic/print/printer.hpp"
#include "symbolic/program/assembler.hpp"

namespace dimwise::sym {
namespace {

using notation::Op;
using Value = Assembler::Value;

class ArenaCompiler {
 public:
  explicit ArenaCompiler(const Context& context) : context_(context) {}

  std::size_t declare(const ProgramSymbol& symbol) {
    const std::size_t index =
        assembler_.declare({print::symbol_name(context_, symbol.id), symbol.source});
    index_of_.emplace(symbol.id, index);
    return index;
  }

  void add_formula(Expr formula) {
    const Value result = value(formula);
    assembler_.add_result(result.is_real ? assembler_.unknown() : result);
  }

  ShapeProgram finish() { return assembler_.finish(); }

 private:
  Value value(Expr expr) {
    if (const auto seen = values_.find(expr.handle()); seen != values_.end()) return seen->second;
    const Value result = translate(context_.arena().node(expr));
    values_.emplace(expr.handle(), result);
    return result;
  }

  Value translate(const Node& node) {
    switch (node.kind) {
      case Kind::unknown: break;
      case Kind::constant: return Assembler::integer(node.number);
      case Kind::real_constant: return Assembler::real(std::bit_cast<double>(node.number));
      case Kind::symbol: return symbol(static_cast<SymbolId>(node.number));
      case Kind::sum: return sum(node);
      case Kind::product: return fold(Op::multiply, node);
      case Kind::quotient: return fold(Op::floor_divide, node);
      case Kind::min:
      case Kind::real_min: return fold(Op::min, node);
      case Kind::max:
      case Kind::real_max: return fold(Op::max, node);
      case Kind::broadcast: return fold(Op::broadcast, node);
      case Kind::select:
      case Kind::real_select: return selection(node);
      case Kind::group:
      case Kind::integer: return first(node);
      case Kind::real_add: return fold(Op::add, node);
      case Kind::real_sub: return fold(Op::subtract, node);
      case Kind::real_mul: return fold(Op::multiply, node);
      case Kind::real_div: return fold(Op::divide, node);
      case Kind::real_sqrt: return assembler_.apply(Op::sqrt, first(node));
      case Kind::real_floor: return assembler_.apply(Op::floor, first(node));
      case Kind::real_ceil: return assembler_.apply(Op::ceil, first(node));
      case Kind::real_trunc: return assembler_.apply(Op::trunc, first(node));
      case Kind::round32: return assembler_.apply(Op::f32, first(node));
      case Kind::round64: return assembler_.apply(Op::f64, first(node));
      case Kind::non_negative: return comparison(Op::less_equal, node);
      case Kind::zero: return comparison(Op::equal, node);
      case Kind::non_zero: return comparison(Op::not_equal, node);
      case Kind::all: return fold(Op::logical_and, node);
      case Kind::any: return fold(Op::logical_or, node);
    }
    return assembler_.unknown();
  }

  Value first(const Node& node) { return value(node.operands()[0]); }

  Value fold(Op op, const Node& node) {
    Value result = first(node);
    for (const Expr operand : node.operands().subspan(1)) {
      result = assembler_.apply(op, result, value(operand));
    }
    return result;
  }

  Value symbol(SymbolId id) {
    const auto declared = index_of_.find(id);
    return assembler_.symbol(declared != index_of_.end() ? declared->second : declare({id}));
  }

  Value selection(const Node& node) {
    const Value when = first(node);
    if (node.operands()[1].is(1) && node.operands()[2].is(0)) return when;
    const Value yes = value(node.operands()[1]);
    return assembler_.apply(Op::select, when, yes, value(node.operands()[2]));
  }

  Value sum(const Node& node) {
    Value total = Assembler::integer(node.number);
    for (std::size_t i = 0; i < node.count; ++i) {
      total = assembler_.multiply_add(value(node.operands()[i]), node.coefficients()[i], total);
    }
    return total;
  }

  /// Compares 0 with the operand. Moving a sum's constant across saves a step, and keeps
  /// `n + 1 >= 0` from overflowing.
  Value comparison(Op op, const Node& node) {
    Node operand = context_.arena().node(node.operands()[0]);
    if (operand.kind != Kind::sum || operand.number == detail::int64_min) {
      return assembler_.apply(op, Assembler::integer(0), first(node));
    }
    const Value bound = Assembler::integer(-operand.number);
    if (operand.count == 1 && operand.coefficients()[0] == -1) {
      return assembler_.apply(op, first(operand), Assembler::integer(operand.number));
    }
    operand.number = 0;
    return assembler_.apply(op, bound, sum(operand));
  }

  const Context& context_;
  Assembler assembler_;
  std::unordered_map<SymbolId, std::size_t> index_of_;
  std::unordered_map<std::uint32_t, Value> values_;
};

}  // namespace

ShapeProgram compile(const Context& context, std::span<const Expr> formulas,
                     std::span<const ProgramSymbol> symbols) {
  ArenaCompiler compiler(context);
  for (const ProgramSymbol& symbol : symbols) compiler.declare(symbol);
  for (const Expr formula : formulas) compiler.add_formula(formula);
  return compiler.finish();
}

}  // namespace dimwise::sym
