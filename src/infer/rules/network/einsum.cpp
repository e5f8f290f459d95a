// Einsum.
#include <algorithm>
#include <array>
#include <optional>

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
};

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

Term parse_term(Site& site, std::string_view text) {
  Term term;
  while (!text.empty()) {
    const char c = text.front();
    if (text.starts_with("...") && !term.ellipsis) {
      term.ellipsis = term.count();
      text.remove_prefix(2);
    } else if (is_upper(c) || (c >= 'a' && c <= 'z')) {
      term.labels.push_back(c);
    } else if (c != ' ') {
      site.fail("needs each term of its equation to be letters and at most one '...'");
    }
    text.remove_prefix(1);
  }
  if (term.count() > max_rank) site.give_up("has too many axes in its equation");
  return term;
}

/// The sizes that the operands give to the labels and to the ellipsis.
class Bindings {
 public:
  explicit Bindings(Site& site) : site_(site) {}

  void bind(int input, const Term& term) {
    const Shape shape = term.ellipsis ? site_.shape(input, term.count(), max_rank)
                                      : site_.shape(input, term.count());
    const int hidden = shape.rank() - term.count();
    const int split = term.ellipsis.value_or(term.count());
    const auto size_at = [&](int i) { return shape[i < split ? i : i + hidden]; };
    for (int i = 0; i < term.count(); ++i) {
      const char label = term.labels[i];
      const int first = term.first_with(label);
      if (first == i) {
        bind_label(label, size_at(i));
      } else {
        site_.require(size_at(first) == size_at(i), "needs the diagonal '{}' to be square", label);
      }
      ++slot(label).uses;
    }
    if (term.ellipsis) bind_ellipsis(shape.slice(split, split + hidden));
    for (const Expr size : shape) {
      site_.caution(size >= 1, "needs operands that are not empty in ONNX Runtime 1.24");
    }
  }

  /// The ellipsis, then the labels used once, in the order of their character codes.
  Term implicit_result() {
    Term term{.labels = {}, .ellipsis = 0};
    for (char label = 'A'; label <= 'z'; ++label) {
      if (slot(label).uses != 1) continue;
      require_implemented(site_, !is_upper(label), "'->' in an equation with capital letters");
      term.labels.push_back(label);
    }
    return term;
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
  const std::string_view equation = site.text("equation");
  const std::size_t arrow = equation.find("->");
  std::string_view operands = equation.substr(0, arrow);
  const auto terms = std::count(operands.begin(), operands.end(), ',') + 1;
  if (terms != site.input_count()) {
    site.fail("needs {} inputs for its equation, not {}", terms, site.input_count());
  }
  Bindings bindings(site);
  for (int i = 0; i < terms; ++i) {
    const std::size_t comma = operands.find(',');
    bindings.bind(i, parse_term(site, operands.substr(0, comma)));
    if (comma != std::string_view::npos) operands.remove_prefix(comma + 1);
  }
  const Term result = arrow == std::string_view::npos
                          ? bindings.implicit_result()
                          : parse_term(site, equation.substr(arrow + 2));
  site.set_output(0, bindings.shape_of(result));
}

}  // namespace

void add_einsum_rule(RuleTable& table) { table.add(domain::onnx, "Einsum", einsum); }

}  // namespace dimwise::infer::network
