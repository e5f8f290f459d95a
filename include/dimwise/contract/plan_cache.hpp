// The plans of a pattern that was parsed at run time, one for each list of given names. Internal:
// dimwise::contract may change in any release.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "dimwise/contract/explain.hpp"
#include "dimwise/contract/planner.hpp"
#include "dimwise/core/compiler.hpp"

namespace dimwise::contract {

template <class T>
using Shared = std::shared_ptr<const T>;

inline PatternError pattern_error(const char* code, const notation::Complaint& complaint,
                                  std::string_view pattern) {
  std::string message;
  complaint.write(pattern, [&](char c) { message += c; });
  if (complaint.offset == notation::Complaint::nowhere) {
    return {code, message.append("\n  ").append(pattern), 0};
  }
  const std::size_t column = notation::column_of(pattern, complaint.offset);
  constexpr std::size_t longest_shown = 500;
  if (pattern.size() <= longest_shown) {
    message += "\n  ";
    // One line, so that the mark stands under its column.
    for (const char c : pattern) message += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
    message.append("\n  ").append(column - 1, ' ').append("^");
  }
  return {code, message, column};
}

/// A plan with all the text that it refers to. It never moves.
struct OwnedPlan {
  OwnedPlan(std::string_view source, std::span<const Binding> bindings) : text(source) {
    pattern.text = text;
    notation::ContractParser::parse(pattern);
    for (const Binding& binding : bindings) names.append(binding.name);
    std::size_t at = 0;
    for (const Binding& binding : bindings) {
      const std::string_view name(names.data() + at, binding.name.size());
      givens.push_back({name, binding.is_run, binding.is_carried});
      at += name.size();
    }
    Planner::make(pattern, givens.data(), givens.size(), plan);
    program = {text,
               plan.code.data(),
               pattern.terms.data(),
               pattern.tensors.data(),
               plan.symbols.data(),
               plan.counts};
  }
  OwnedPlan(const OwnedPlan&) = delete;
  OwnedPlan& operator=(const OwnedPlan&) = delete;

  [[nodiscard]] bool is_for(std::span<const Binding> bindings) const {
    if (bindings.size() != givens.size()) return false;
    const Given* given = givens.data();
    for (const Binding& binding : bindings) {
      if (binding.is_run != given->is_run || binding.is_carried != given->is_carried ||
          binding.name != given->name) {
        return false;
      }
      ++given;
    }
    return true;
  }

  std::string text;
  std::string names;
  SmallVector<Given, 4> givens;
  notation::ContractPattern pattern;
  Plan plan;
  Program program;
};

/// A slot is filled once and then never changes, so finding a plan takes no lock.
class PlanCache {
 public:
  explicit PlanCache(std::string_view text) : text_(text) {
    pattern_.text = text_;
    notation::ContractParser::parse(pattern_);
  }
  PlanCache(const PlanCache&) = delete;
  PlanCache& operator=(const PlanCache&) = delete;
  ~PlanCache() {
    for (const auto& slot : slots_) delete slot.load();
  }

  [[nodiscard]] const notation::ContractPattern& pattern() const { return pattern_; }

  /// Once the slots are full, a new list of names is planned each time.
  [[nodiscard]] Shared<OwnedPlan> plan_for(std::span<const Binding> bindings) const {
    for (auto& slot : slots_) {
      const Shared<OwnedPlan>* kept = slot.load(std::memory_order_acquire);
      if (kept == nullptr) {
        auto made = std::make_unique<Shared<OwnedPlan>>(make(bindings));
        if (slot.compare_exchange_strong(kept, made.get())) kept = made.release();
      }
      if ((*kept)->is_for(bindings)) return *kept;
    }
    return make(bindings);
  }

 private:
  [[nodiscard]] DIMWISE_NOINLINE Shared<OwnedPlan> make(std::span<const Binding> bindings) const {
    return std::make_shared<const OwnedPlan>(text_, bindings);
  }

  std::string text_;
  notation::ContractPattern pattern_;
  mutable std::array<std::atomic<const Shared<OwnedPlan>*>, 32> slots_{};
};

}  // namespace dimwise::contract
