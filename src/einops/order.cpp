// Chooses the order in which einsum multiplies its operands.
#include <limits>
#include <utility>

#include "einops/equation.hpp"

namespace dimwise::ein {
namespace {

using std::size_t;
using Operands = SmallVector<Labels, 8>;

/// Six operands have 2,700 orders, and seven 56,700.
constexpr size_t most_searched = 6;
/// Writing an element and reading it again takes about as long as this many multiplications.
constexpr double cost_of_an_element = 16;

// Calls `visit(pairing)` for every pair.
template <class Visit>
void for_each_pairing(const Operands& operands, Labels result, const Visit& visit) {
  Labels once = 0;
  Labels twice = 0;
  Labels thrice = 0;
  for (const Labels labels : operands) {
    thrice |= twice & labels;
    twice |= once & labels;
    once |= labels;
  }
  for (size_t second = 1; second < operands.size(); ++second) {
    for (size_t first = 0; first < second; ++first) {
      const Labels a = operands[first];
      const Labels b = operands[second];
      visit(Pairing{first, second, ((a | b) & result) | (a & b & thrice) | ((a ^ b) & twice)});
    }
  }
}

Operands after(Operands operands, const Pairing& pairing) {
  operands.erase(operands.begin() + pairing.second);
  operands.erase(operands.begin() + pairing.first);
  operands.push_back(pairing.kept);
  return operands;
}

struct Choice {
  Pairing pairing{};
  double cost = std::numeric_limits<double>::infinity();
  bool is_made = false;
};

// The first step of the cheapest order, and that order's cost.
Choice searched(const Equation& equation, const Operands& operands) {
  Choice best;
  for_each_pairing(operands, equation.result.labels, [&](const Pairing& pairing) {
    double cost = equation.volume(operands[pairing.first] | operands[pairing.second]) +
                  (cost_of_an_element * equation.volume(pairing.kept));
    if (best.is_made && cost >= best.cost) return;
    if (operands.size() > 2) cost += searched(equation, after(operands, pairing)).cost;
    if (!best.is_made || cost < best.cost) best = {pairing, cost, true};
  });
  return best;
}

// The pair that frees the most memory, among those that share a label if any do.
Choice greedy(const Equation& equation, const Operands& operands) {
  Choice best[2];
  for_each_pairing(operands, equation.result.labels, [&](const Pairing& pairing) {
    const Labels a = operands[pairing.first];
    const Labels b = operands[pairing.second];
    const double growth = equation.volume(pairing.kept) - equation.volume(a) - equation.volume(b);
    Choice& rival = best[(a & b) != 0 ? 0 : 1];
    if (!rival.is_made || growth < rival.cost) rival = {pairing, growth, true};
  });
  return best[best[0].is_made ? 0 : 1];
}

}  // namespace

Labels needed_labels(const Equation& equation, size_t operand) {
  Labels elsewhere = equation.result.labels;
  for (size_t i = 0; i < equation.operands.size(); ++i) {
    if (i != operand) elsewhere |= equation.operands[i].labels;
  }
  return equation.operands[operand].labels & elsewhere;
}

std::vector<Pairing> choose_order(const Equation& equation) {
  Operands operands;
  for (size_t i = 0; i < equation.operands.size(); ++i) {
    operands.push_back(needed_labels(equation, i));
  }
  std::vector<Pairing> order;
  while (operands.size() > 1) {
    const auto choose = operands.size() <= most_searched ? searched : greedy;
    order.push_back(choose(equation, operands).pairing);
    operands = after(std::move(operands), order.back());
  }
  return order;
}

}  // namespace dimwise::ein
