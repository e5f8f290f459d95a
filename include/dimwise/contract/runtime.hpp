// Contracts whose patterns are known only at run time.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <source_location>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "dimwise/contract/arguments.hpp"
#include "dimwise/contract/plan_cache.hpp"
#include "dimwise/contract/shape_error.hpp"
#include "dimwise/core/compiler.hpp"

namespace dimwise {

/// The sizes that a Contract found or was given. Pass it to a later match to carry them over.
class DynamicMatch {
 public:
  /// Sizes come first, in the pattern's order, and then runs. A Binding lasts as long as this does.
  [[nodiscard]] std::size_t size() const noexcept {
    return program().counts.sizes + program().counts.runs;
  }
  [[nodiscard]] Binding binding(std::size_t index) const {
    const std::string_view name = program().symbols[index].view();
    Binding found(name, values_[index]);
    if (index >= program().counts.sizes) {
      const std::int64_t* const run = values_.data() + values_[index];
      found = {name, {run + 1, static_cast<std::size_t>(*run)}};
    }
    found.is_carried = true;
    found.earlier_pattern = program().pattern;
    return found;
  }
  [[nodiscard]] std::optional<Binding> find(std::string_view name) const {
    const contract::Index index = program().find(name);
    if (index == contract::none) return std::nullopt;
    return binding(index);
  }

  // These throw an Error ("unknown-name") if there is no size, or no run, of that name.

  std::int64_t operator[](std::string_view name) const {
    const contract::Index index = program().find(name);
    if (index >= program().counts.sizes) refuse("size", name);
    return values_[index];
  }
  template <FixedString name>
  std::int64_t operator[](Name<name> /*name*/) const {
    return (*this)[name.view()];
  }
  [[nodiscard]] Dims run(std::string_view name) const {
    const std::optional<Binding> found = find(name);
    if (!found || !found->is_run) refuse("run of axes", name);
    return to_dims(found->run);
  }

 private:
  friend class Contract;

  explicit DynamicMatch(contract::Shared<contract::OwnedPlan> plan) : plan_(std::move(plan)) {}

  [[nodiscard]] const contract::Program& program() const { return plan_->program; }
  [[noreturn]] static void refuse(const char* kind, std::string_view name) {
    detail::raise(Error("unknown-name", std::string("the match has no ") + kind + " named '" +
                                            std::string(name) + "'"));
  }

  contract::Shared<contract::OwnedPlan> plan_;
  /// A value for each symbol. A run's is the place further on where its length and its sizes are.
  SmallVector<std::int64_t, 32> values_;
};

namespace contract {

template <>
struct Binder<Binding> {};
template <>
struct Binder<DynamicMatch> {};

}  // namespace contract

/// A parsed pattern. It gives the same results as `match<pattern>`, is cheap to copy, and is safe
/// to share between threads. The first match with some list of given names makes a plan, which is
/// kept.
class Contract {
 public:
  /// Checks the syntax. Whether the names can be solved depends on which of them a match is given.
  static Result<Contract, PatternError> parse(std::string_view text) {
    contract::Shared<contract::PlanCache> plans(new contract::PlanCache(text));
    const notation::Complaint& complaint = plans->pattern().complaint;
    if (complaint.problem != nullptr)
      return contract::pattern_error("bad-pattern", complaint, text);
    return Contract(std::move(plans));
  }

  [[nodiscard]] std::string_view text() const noexcept { return plans_->pattern().text; }
  [[nodiscard]] std::size_t tensor_count() const noexcept {
    return plans_->pattern().tensors.size();
  }

  /// Why no match with these bindings could work, if so. Only their names and kinds count.
  [[nodiscard]] std::optional<PatternError> check(std::span<const Binding> bindings = {}) const {
    const contract::Shared<contract::OwnedPlan> plan = plans_->plan_for(bindings);
    if (plan->plan.complaint.problem == nullptr) return std::nullopt;
    return contract::pattern_error("unsolvable", plan->plan.complaint, text());
  }

  /// The arguments are those of `dimwise::match`, and also a Binding or a DynamicMatch. Throws a
  /// ShapeError; without exceptions, it aborts.
  template <class... Rest>
  DynamicMatch match(const contract::First& first, const Rest&... rest) const {
    return try_match(first, rest...).value();
  }

  template <class... Rest>
  Result<DynamicMatch, ShapeError> try_match(const contract::First& first,
                                             const Rest&... rest) const {
    return gather(first, contract::prepare(rest)...);
  }

  /// For callers that learn only at run time how many tensors and bindings they have. An error
  /// names no call site if `where` is `{}`.
  Result<DynamicMatch, ShapeError> try_match_all(
      std::span<const ShapeRef> tensors, std::span<const Binding> bindings = {},
      std::source_location where = std::source_location::current()) const {
    DynamicMatch found(plans_->plan_for(bindings));
    const contract::Program& program = found.program();
    if (found.plan_->plan.complaint.problem != nullptr) {
      return ShapeError("unsolvable", check(bindings)->what());
    }
    if (tensors.size() != program.counts.tensors) return wrong_count(tensors.size());

    SmallVector<std::int64_t, 8> given_sizes;
    SmallVector<contract::Run, 2> given_runs;
    for (const Binding& binding : bindings) {
      if (binding.is_run) {
        given_runs.push_back({binding.run.data(), static_cast<std::int64_t>(binding.run.size())});
      } else {
        given_sizes.push_back(binding.size);
      }
    }
    found.values_.resize(program.counts.registers);
    SmallVector<contract::Run, 4> runs(program.counts.run_registers);
    const contract::Memory memory{tensors.data(), given_sizes.data(), given_runs.data(),
                                  found.values_.data(), runs.data()};
    const contract::Stop stop = contract::interpret(program, memory);
    if (stop.fault != contract::Fault::ok) {
      return contract::Explainer::explain({program, memory, stop, bindings.data(), where});
    }

    // A run may lie in the registers.
    SmallVector<std::int64_t, 16> listed;
    for (std::size_t k = 0; k < program.counts.runs; ++k) {
      listed.push_back(runs[k].count);
      listed.append(std::span(runs[k].sizes, static_cast<std::size_t>(runs[k].count)));
    }
    found.values_.resize(found.size());
    auto place = static_cast<std::int64_t>(found.size());
    for (std::size_t k = 0; k < program.counts.runs; ++k) {
      found.values_[program.counts.sizes + k] = std::exchange(place, place + 1 + runs[k].count);
    }
    found.values_.append(listed);
    return found;
  }

 private:
  struct Gathered {
    SmallVector<ShapeRef, 4> tensors;
    SmallVector<Binding, 8> bindings;

    void take(const ShapeRef& tensor) { tensors.push_back(tensor); }
    void take(const Binding& binding) { bindings.push_back(binding); }
    void take(const DynamicMatch& earlier) {
      for (std::size_t i = 0; i < earlier.size(); ++i) take(earlier.binding(i));
    }
    template <class T>
    void take(const T& argument) {
      const std::size_t first = bindings.size();
      bindings.resize(first + contract::Binder<T>::sizes + contract::Binder<T>::runs);
      contract::BindingWriter writer{bindings.data() + first};
      contract::Binder<T>::supply(argument, writer);
    }
  };

  explicit Contract(contract::Shared<contract::PlanCache> plans) : plans_(std::move(plans)) {}

  template <class... Prepared>
  Result<DynamicMatch, ShapeError> gather(const contract::First& first,
                                          const Prepared&... rest) const {
    Gathered all;
    all.take(first.tensor);
    (all.take(rest), ...);
    return try_match_all(all.tensors, all.bindings, first.where);
  }

  [[nodiscard]] DIMWISE_COLD ShapeError wrong_count(std::size_t passed) const {
    return {"tensor-count", "the number of tensors is " + std::to_string(passed) + ", but '" +
                                std::string(text()) + "' has " + std::to_string(tensor_count())};
  }

  contract::Shared<contract::PlanCache> plans_;
};

}  // namespace dimwise
