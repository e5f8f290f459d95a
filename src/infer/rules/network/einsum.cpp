// Einsum.
#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <vector>

#include "infer/rules/network/families.hpp"
#include "infer/rules/network/operands.hpp"

namespace dimwise::infer::network {
namespace {

/// One operand's part of an equation.
struct Term {
  SmallVector<char, 16> labels;
  /// How many labels precede `...`, if it is there.
  std::optional<int> ellipsis;

  [[nodiscard]] int count() const { return static_cast<int>(labels.size()); }
  [[nodiscard]] int first_with(char label) const {
    return static_cast<int>(std::find(labels.begin(), labels.end(), label) - labels.begin());
  }
  [[nodiscard]] bool has(char label) const { return first_with(label) < count(); }
  /// The axis of a label, counted from the end if it follows the ellipsis.
  [[nodiscard]] int axis_of(int i) const {
    return i < ellipsis.value_or(count()) ? i : i - count();
  }
};

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

std::optional<Term> parse_term(std::string_view text) {
  Term term;
  for (; !text.empty(); text.remove_prefix(1)) {
    const char c = text.front();
    if (text.starts_with("...") && !term.ellipsis) {
      term.ellipsis = term.count();
      text.remove_prefix(2);
    } else if (is_upper(c) || (c >= 'a' && c <= 'z')) {
      term.labels.push_back(c);
    } else if (c != ' ') {
      return std::nullopt;
    }
  }
  return term;
}

struct Equation {
  std::vector<Term> operands;
  /// If it is not stated: the ellipsis, then the labels used once, in the order of their codes.
  Term result;
  bool states_result = false;
};

std::optional<Equation> parse_equation(std::string_view text) {
  const std::size_t arrow = text.find("->");
  const std::string_view operands = text.substr(0, arrow);
  Equation equation{.states_result = arrow != std::string_view::npos};
  for (std::size_t start = 0; start <= operands.size();) {
    const std::size_t end = std::min(operands.find(',', start), operands.size());
    const auto term = parse_term(operands.substr(start, end - start));
    if (!term) return std::nullopt;
    equation.operands.push_back(*term);
    start = end + 1;
  }
  const auto result = parse_term(equation.states_result ? text.substr(arrow + 2) : "...");
  if (!result) return std::nullopt;
  equation.result = *result;
  for (char label = 'A'; label <= 'z' && !equation.states_result; ++label) {
    if (std::ranges::count(operands, label) == 1) equation.result.labels.push_back(label);
  }
  return equation;
}

/// The sizes that the operands give to the labels and to the ellipsis.
class Bindings {
 public:
  explicit Bindings(Site& site) : site_(site) {}

  void bind(int input, const Term& term) {
    if (term.count() > max_rank) site_.give_up("has too many axes in its equation");
    const Shape shape = term.ellipsis ? site_.shape(input, term.count(), max_rank)
                                      : site_.shape(input, term.count());
    const int hidden = shape.rank() - term.count();
    const int split = term.ellipsis.value_or(term.count());
    const auto size_at = [&](int i) { return shape.at(term.axis_of(i)); };
    for (int i = 0; i < term.count(); ++i) {
      const char label = term.labels[i];
      const int first = term.first_with(label);
      if (first == i) {
        bind_label(label, size_at(i));
      } else {
        const Expr side = size_at(first);
        site_.require(side == size_at(i), "needs the diagonal '{}' to be square", label);
      }
      ++slot(label).uses;
    }
    if (term.ellipsis) bind_ellipsis(shape.slice(split, split + hidden));
    for (const Expr size : shape) {
      site_.caution_in(all_releases, size >= 1, "needs operands that are not empty");
    }
  }

  Shape shape_of(const Term& term) {
    require_implemented(site_, term.ellipsis || ellipsis_.empty(), "'...' in its result too");
    Shape shape;
    for (int i = 0; i <= term.count(); ++i) {
      if (term.ellipsis == i) shape.append(ellipsis_);
      if (i == term.count()) break;
      const char label = term.labels[i];
      if (slot(label).uses == 0)
        site_.fail("needs '{}' in an operand to have it in the result", label);
      if (term.first_with(label) != i) site_.fail("needs '{}' only once in its result", label);
      shape.push_back(slot(label).size);
    }
    if (shape.rank() > max_rank) site_.give_up("yields too many axes");
    return shape;
  }

 private:
  struct Slot {
    Expr size;
    int uses = 0;
  };

  Slot& slot(char label) { return slots_[label - 'A']; }

  void bind_label(char label, Expr size) {
    Slot& bound = slot(label);
    if (bound.uses == 0 || bound.size.is(size)) {
      bound.size = size;
      return;
    }
    site_.prefer_equal(bound.size, size);
    site_.require(bound.size == size || bound.size == 1 || size == 1,
                  "needs the sizes of '{}', {} and {}, to agree or be 1", label, bound.size, size);
    bound.size = site_.broadcast({bound.size}, {size})[0];
  }

  void bind_ellipsis(const Shape& axes) {
    // ONNX Runtime checks this only where it knows the ranks as it loads the model.
    site_.caution(!has_ellipsis_ || axes.rank() == ellipsis_.rank(),
                  "needs '...' to stand for the same number of axes in each operand");
    ellipsis_ = site_.broadcast(ellipsis_, axes);
    has_ellipsis_ = true;
  }

  Site& site_;
  std::array<Slot, 'z' - 'A' + 1> slots_{};
  Shape ellipsis_;
  bool has_ellipsis_ = false;
};

void einsum(Site& site) {
  const auto equation = parse_equation(site.text("equation"));
  if (!equation) site.fail("needs each term of its equation to be letters and at most one '...'");
  if (std::ssize(equation->operands) != site.input_count()) {
    site.fail("needs {} inputs for its equation, not {}", equation->operands.size(),
              site.input_count());
  }
  Bindings bindings(site);
  for (int i = 0; i < site.input_count(); ++i) bindings.bind(i, equation->operands[i]);
  require_implemented(
      site, equation->states_result || std::ranges::none_of(equation->result.labels, is_upper),
      "'->' in an equation with capital letters");
  site.set_output(0, bindings.shape_of(equation->result));
}

// With more than two operands, the count depends on the order in which a runtime pairs them.
Products einsum_products(const InferredNode& node) {
  const auto equation = parse_equation(node.text("equation"));
  if (!equation || equation->operands.size() > 2) return {};
  if (equation->operands.size() == 1) return {{Shape{0}}};
  std::map<char, Expr> summed;
  for (const std::size_t input : {0, 1}) {
    const Term& term = equation->operands[input];
    if (term.ellipsis && !equation->result.ellipsis) return {};
    for (int i = 0; i < term.count(); ++i) {
      if (equation->result.has(term.labels[i])) continue;
      Expr& size = summed.try_emplace(term.labels[i], 1).first->second;
      size = sym::broadcast(size, node.shape(input).at(term.axis_of(i)));
    }
  }
  Shape product = node.output_shape();
  for (const auto& [label, size] : summed) product.push_back(size);
  return {{product}};
}

/// onnx gives a label the first size that it meets, also if that is 1 and is broadcast.
InputList label_first_met_as_one(const InferredNode& node) {
  const auto equation = parse_equation(node.text("equation"));
  if (!equation || equation->operands.size() < 2 || !node.output().has_rank) return {};
  const auto& operands = equation->operands;
  for (int i = 0; i < equation->result.count(); ++i) {
    const char label = equation->result.labels[i];
    const auto first = std::ranges::find_if(operands, [&](auto& one) { return one.has(label); });
    if (first == operands.end() || node.output_shape().at(equation->result.axis_of(i)).is(1))
      continue;
    const auto input = static_cast<std::size_t>(first - operands.begin());
    if (node.shape(input).at(first->axis_of(first->first_with(label))).is(1)) return {input};
  }
  return {};
}

/// The kernel transposes its operands into a batch of matrices. Their product has the labels of
/// both, then of the left one, then of the right one, and is transposed if the result's differ.
Buffers einsum_buffers(const InferredNode& node, Releases /*releases*/) {
  Buffers buffers;
  for (std::size_t i = 0; i < node.node().inputs.count; ++i) buffers.push_back({node.shape(i)});
  const auto equation = parse_equation(node.text("equation"));
  const auto side_of = [&](char label) {
    return equation->operands[0].has(label) ? (equation->operands[1].has(label) ? 0 : 1) : 2;
  };
  const bool is_in_order = equation && equation->operands.size() == 2 &&
                           std::ranges::is_sorted(equation->result.labels, {}, side_of);
  buffers.insert(buffers.end(), is_in_order ? 1 : 2, {node.output_shape()});
  return buffers;
}

}  // namespace

void add_einsum_rule(OperatorTable& table) {
  table.add(domain::onnx, "Einsum", einsum, OperatorCost{einsum_products}.with(einsum_buffers),
            no_traits, label_first_met_as_one);
}

}  // namespace dimwise::infer::network
