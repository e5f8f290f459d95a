// A written formula is compiled as it stands. Normalising it first could hide a division by zero.
#include <map>
#include <utility>

#include "symbolic/program/assembler.hpp"
#include "symbolic/syntax.hpp"

namespace dimwise {
namespace {

using notation::Op;
using sym::Assembler;

class TextCompiler {
 public:
  void declare(SymbolSource symbol) {
    if (index_of_.contains(symbol.name)) {
      throw Error("repeated-symbol", "the symbol '" + symbol.name + "' is listed twice");
    }
    std::string name = symbol.name;
    index_of_.emplace(std::move(name), assembler_.declare(std::move(symbol)));
  }

  void add_formula(std::string_view text) {
    std::vector<Assembler::Value> values;
    for (const notation::Step& step : sym::parse_steps(text)) {
      const auto [a, b, c] = step.operands;
      values.push_back(notation::operand_count(step.op) == 0
                           ? leaf(text, step)
                           : assembler_.apply(step.op, values[a], values[b], values[c]));
    }
    if (values.back().is_real) {
      sym::reject_formula(text, 0, "a size must be an integer; use //, floor, ceil or trunc");
    }
    assembler_.add_result(values.back());
  }

  ShapeProgram finish() { return assembler_.finish(); }

 private:
  Assembler::Value leaf(std::string_view text, const notation::Step& step) {
    if (step.op == Op::literal) return Assembler::integer(step.value);
    if (step.op == Op::decimal) return Assembler::real(sym::decimal_value(text, step));
    const std::string name(step.text);
    if (!index_of_.contains(name)) declare({name});
    return assembler_.symbol(index_of_[name]);
  }

  Assembler assembler_;
  std::map<std::string, std::size_t> index_of_;
};

}  // namespace

Result<ShapeProgram> ShapeProgram::compile(const std::vector<std::string>& formulas,
                                           std::vector<SymbolSource> symbols) {
  try {
    TextCompiler compiler;
    for (SymbolSource& symbol : symbols) compiler.declare(std::move(symbol));
    for (const std::string& formula : formulas) compiler.add_formula(formula);
    return compiler.finish();
  } catch (const Error& error) {
    return error;
  }
}

}  // namespace dimwise
