// Reads the input as a formula, as a contract and as an einops pattern, and uses what parses.
#include <algorithm>
#include <array>
#include <map>
#include <string>
#include <vector>

#include "dimwise/contract/runtime.hpp"
#include "dimwise/einops/draft.hpp"
#include "dimwise/shape_program.hpp"
#include "symbolic/compile.hpp"
#include "symbolic/text.hpp"
#include "target.hpp"

namespace dimwise::fuzz {
namespace {

/// Sizes that depend only on the text, so that a saved input replays. Most are small.
class SizeSource {
 public:
  explicit SizeSource(std::string_view text) : state_(text.size()) {
    for (const char c : text) state_ = state_ * 31 + static_cast<unsigned char>(c);
  }

  std::int64_t next() {
    static constexpr std::array<std::int64_t, 16> sizes = {
        0, 1, 1, 1, 2, 2, 3, 4, 4, 6, 8, 12, 64, 1000, std::int64_t{1} << 32, detail::int64_max};
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return sizes[state_ >> 60U];
  }

 private:
  std::uint64_t state_;
};

std::optional<std::int64_t> evaluated(const ShapeProgram& program,
                                      const std::vector<std::int64_t>& values) {
  std::int64_t result = 0;
  const EvalStatus status = program.evaluate_at(values, {&result, 1});
  if (status) return result;
  expect(!program.describe(status).empty(), "a failed evaluation is described");
  return std::nullopt;
}

void use_formula(std::string_view text, SizeSource sizes) {
  const Result<ShapeProgram> written = ShapeProgram::compile({std::string(text)}, {});
  if (!written) return;
  const notation::Steps steps = notation::parse_formula(text).steps;
  const bool is_condition = steps.back().type == notation::Type::condition;

  sym::Context context;
  const sym::Context::Activation active(context);
  std::map<std::string, sym::Expr, std::less<>> symbols;
  std::vector<sym::ProgramSymbol> order;
  for (const SymbolSource& symbol : written->symbols()) {
    order.push_back({static_cast<sym::SymbolId>(order.size())});
    symbols[symbol.name] = context.add_input_symbol(symbol.name, {.low = 0});
  }
  const auto lookup = [&](std::string_view name) { return symbols.find(name)->second; };
  sym::Expr normal;
  try {
    normal = is_condition ? sym::as_operand(sym::parse_cond(text, lookup))
                          : sym::parse_expr(text, lookup);
  } catch (const Error&) {
    return;
  }
  if (!normal.known()) return;

  const std::string printed =
      is_condition ? sym::to_string(sym::as_cond(normal)) : sym::to_string(normal);
  expect(!notation::parse_formula(printed).error, "what is printed parses", printed);

  // Reals are exact in the algebra and doubles in a program, so only integers must agree.
  const bool is_whole = std::ranges::none_of(
      steps, [](const notation::Step& step) { return step.type == notation::Type::real; });
  const ShapeProgram normalised = sym::compile(context, {&normal, 1}, order);
  std::vector<std::int64_t> values(order.size());
  for (int trial = 0; trial < 4; ++trial) {
    // The algebra takes the largest int64 for "no bound".
    for (std::int64_t& value : values) value = std::min(sizes.next(), std::int64_t{1} << 32);
    const auto before = evaluated(*written, values);
    const auto after = evaluated(normalised, values);
    expect(!is_whole || !before || !after || before == after, "normalising keeps the value",
           printed);
  }
  // As `--assume` does.
  if (is_condition && sym::learn(sym::as_cond(normal))) {
    for (const auto& [name, symbol] : symbols) sym::to_string(sym::tidy(symbol));
  }
}

void use_contract(std::string_view text, SizeSource sizes) {
  const auto contract = Contract::parse(text);
  if (!contract) return expect(*contract.error().what() != '\0', "a refusal gives a reason");

  notation::ContractPattern pattern{.text = text};
  notation::ContractParser::parse(pattern);
  std::vector<std::vector<std::int64_t>> shapes;
  for (const notation::TensorPattern& tensor : pattern.tensors) {
    shapes.emplace_back(tensor.rank + (tensor.has_run ? 2 : 0));
  }
  std::vector<ShapeRef> tensors;
  for (std::vector<std::int64_t>& shape : shapes) {
    for (std::int64_t& size : shape) size = sizes.next();
    tensors.emplace_back(shape, DType::float32);
  }

  // The second match is given the size of the pattern's last name.
  std::vector<Binding> given;
  for (const notation::Step& step : pattern.steps) {
    if (step.op == notation::Op::name) given = {{step.text, sizes.next()}};
  }
  for (const auto bindings : {std::span<const Binding>(), std::span<const Binding>(given)}) {
    const auto found = contract->try_match_all(tensors, bindings);
    if (!found) {
      expect(*found.error().what() != '\0', "a mismatch gives a reason");
      continue;
    }
    for (std::size_t i = 0; i < found->size(); ++i) {
      expect(found->binding(i).size >= 0, "no size is negative", found->binding(i).name);
    }
  }
}

void use_einops(std::string_view text) {
  if (notation::EinopsParser::parse(text).complaint.problem != nullptr) return;
  for (int number = 0; number <= static_cast<int>(Operation::parse_shape); ++number) {
    const ein::Draft draft(static_cast<Operation>(number), text, Reduction::sum);
    notation::Complaint complaint = draft.complaint();
    if (complaint.problem == nullptr) complaint = ein::check_solvable(draft.recipe(), {});
    if (complaint.problem == nullptr) continue;
    std::string message;
    complaint.write(text, [&](char c) { message += c; });
    expect(!message.empty(), "a refusal gives a reason");
  }
}

}  // namespace
}  // namespace dimwise::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dimwise::fuzz;
  const std::string_view text = as_text(data, size);
  use_formula(text, SizeSource(text));
  use_contract(text, SizeSource(text));
  use_einops(text);
  return 0;
}
