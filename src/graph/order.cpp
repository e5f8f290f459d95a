#include "graph/order.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

namespace dimwise::graph {
namespace {

struct Ordering {
  /// Each item after all that it needs; ascending if that already is so.
  std::vector<std::uint32_t> items;
  /// On a cycle, or in need of an item that is.
  std::vector<bool> is_stuck;
  /// Disjoint. Each item needs the next, and the last needs the first.
  std::vector<std::vector<std::uint32_t>> cycles;
  /// Every cycle, listed or not, holds one of these.
  std::vector<bool> closes_cycle;
};

// Depth first, on a stack of its own since chains are as long as the graph.
class Search {
 public:
  Search(std::size_t count, const std::vector<Dependency>& dependencies)
      : first_need_(count + 1), needs_(dependencies.size()), depth_(count, unseen) {
    for (const Dependency& link : dependencies) ++first_need_[link.dependent];
    std::partial_sum(first_need_.begin(), first_need_.end(), first_need_.begin());
    for (std::size_t i = dependencies.size(); i-- > 0;) {
      needs_[--first_need_[dependencies[i].dependent]] = dependencies[i].needed;
    }
    result_.is_stuck.resize(count);
    result_.closes_cycle.resize(count);
  }

  Ordering run() && {
    for (std::uint32_t root = 0; root < depth_.size(); ++root) {
      if (depth_[root] == unseen) enter(root);
      while (!stack_.empty()) step();
    }
    return std::move(result_);
  }

 private:
  static constexpr std::uint32_t unseen = none;
  static constexpr std::uint32_t finished = none - 1;

  struct Frame {
    std::uint32_t item;
    std::uint32_t next_need;
  };

  void enter(std::uint32_t item) {
    depth_[item] = static_cast<std::uint32_t>(stack_.size());
    stack_.push_back({item, first_need_[item]});
  }

  void step() {
    Frame& top = stack_.back();
    if (top.next_need == first_need_[top.item + 1]) {
      depth_[top.item] = finished;
      result_.items.push_back(top.item);
      stack_.pop_back();
      listed_depth_ = std::min(listed_depth_, stack_.size());
      return;
    }
    const std::uint32_t needed = needs_[top.next_need];
    if (depth_[needed] == unseen) {
      enter(needed);
      return;
    }
    ++top.next_need;
    if (depth_[needed] != finished) close_cycle(needed);
    if (result_.is_stuck[needed]) result_.is_stuck[top.item] = true;
  }

  void close_cycle(std::uint32_t start) {
    result_.is_stuck[start] = true;
    result_.closes_cycle[start] = true;
    if (depth_[start] < listed_depth_) return;
    auto& cycle = result_.cycles.emplace_back();
    for (std::size_t i = depth_[start]; i < stack_.size(); ++i) cycle.push_back(stack_[i].item);
    listed_depth_ = stack_.size();
  }

  std::vector<std::uint32_t> first_need_;
  std::vector<std::uint32_t> needs_;
  std::vector<std::uint32_t> depth_;
  std::vector<Frame> stack_;
  /// Frames from here up are on no listed cycle.
  std::size_t listed_depth_ = 0;
  Ordering result_;
};

template <class NameOf>
std::string spell_cycle(const std::vector<std::uint32_t>& cycle, std::string_view arrow,
                        NameOf name_of) {
  constexpr std::size_t most_shown = 6;
  std::string text;
  for (std::size_t i = 0; i < std::min(cycle.size(), most_shown); ++i) {
    text.append(name_of(cycle[i])).append(arrow);
  }
  if (cycle.size() > most_shown) {
    text += fmt::format("({} more){}", cycle.size() - most_shown, arrow);
  }
  return text.append(name_of(cycle.front()));
}

template <class Visit>
void for_each_local_dependency(const Model& model, Visit visit) {
  for (NodeId id = 0; id < model.nodes.size(); ++id) {
    const Node& node = model.nodes[id];
    for (const ValueId input : model.inputs_of(node)) {
      if (input == none) continue;
      const Value& value = model.values[input];
      if (value.producer != none && value.graph == node.graph) visit({id, value.producer});
    }
  }
}

bool is_in_order(const Model& model, const std::vector<Dependency>& captures) {
  bool in_order = true;
  const auto check = [&](Dependency link) { in_order = in_order && link.needed < link.dependent; };
  std::for_each(captures.begin(), captures.end(), check);
  for_each_local_dependency(model, check);
  return in_order;
}

}  // namespace

void sort_nodes(Model& model, std::vector<Dependency> captures) {
  if (is_in_order(model, captures)) return;

  std::vector<Dependency> dependencies = std::move(captures);
  for_each_local_dependency(model, [&](Dependency link) { dependencies.push_back(link); });
  const Ordering ordering = Search(model.nodes.size(), dependencies).run();

  for (Graph& graph : model.graphs) graph.nodes.clear();
  for (const bool stuck : {false, true}) {
    for (const NodeId id : ordering.items) {
      if (ordering.is_stuck[id] == stuck) model.graphs[model.nodes[id].graph].nodes.push_back(id);
    }
  }
  for (const auto& cycle : ordering.cycles) {
    const auto path = spell_cycle(cycle, " <- ", [&](NodeId id) { return label_of(model, id); });
    model.problems.push_back(
        {Severity::error, "cycle", cycle.front(), "depends on its own output: " + path});
  }
}

void break_recursion(Model& model) {
  if (model.functions.empty()) return;
  std::vector<Dependency> calls;
  for (const Node& node : model.nodes) {
    const FunctionId caller = model.graphs[node.graph].function;
    const FunctionId callee = model.operators[node.op].function;
    if (caller != none && callee != none) calls.push_back({caller, callee});
  }
  const Ordering ordering = Search(model.functions.size(), calls).run();

  const auto name_of = [&](FunctionId id) { return model.functions[id].name; };
  for (const auto& cycle : ordering.cycles) {
    model.problems.push_back(
        {Severity::error, "recursive-function", none,
         fmt::format("the function '{}' calls itself: {}", name_of(cycle.front()),
                     spell_cycle(cycle, " -> ", name_of))});
  }
  for (Operator& op : model.operators) {
    if (op.function != none && ordering.closes_cycle[op.function]) op.function = none;
  }
}

}  // namespace dimwise::graph
