#include "rewrite/free/stretch.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "infer/formulas.hpp"
#include "rewrite/free/baked_tensors.hpp"
#include "rewrite/free/readings.hpp"
#include "rewrite/free/reshape_factors.hpp"
#include "rewrite/free/straighten.hpp"
#include "rewrite/refusal.hpp"
#include "symbolic/real.hpp"
#include "symbolic/text.hpp"

namespace dimwise::rewrite {
namespace {

using infer::Family;

/// A node as it was exported, in plain numbers, since each round has formulas of its own.
struct Exported {
  NodeId id;
  Family family;
  infer::Axes named;
  bool has_sizes = false;
  /// A Slice or a Range that counts from 0 in steps of 1.
  bool counts_from_zero = false;
  /// By input, for those that are constants.
  std::map<std::size_t, graph::TensorId> constants = {};
};

class Stretcher {
 public:
  Stretcher(const Draft& base, const analysis::Study& exported, const Stretch& request)
      : base_(base),
        study_(exported),
        model_(exported.model()),
        request_(request),
        classes_(exported) {
    std::vector<ValueId> measured;
    for_each([&](const infer::InferredNode& node, const infer::MappedAxes& axes) {
      if (!bodies_of(model_, node.id).empty())
        refuse(model_, node.id, "has a body, in which only the batch can be freed");
      if (axes.family() == Family::measure) measured.push_back(first_output(model_, node.id));
      const auto is = [&](std::size_t input, int number) {
        const auto list = node.constants(input);
        return list && list->size() == 1 && list->front().is(number);
      };
      Exported& one = nodes_.emplace_back(
          Exported{node.id, axes.family(), axes.named().value_or(infer::Axes{}), axes.has_sizes()});
      one.counts_from_zero =
          one.family == Family::range
              ? is(0, 0) && is(2, 1) && node.output().dtype == DType::int64
              : is(1, 0) && (!node.has_input(4) || is(4, 1)) && node.input(1).dtype == DType::int64;
      for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
        if (node.has_input(i) && is_literal(model_, node.input_id(i)) &&
            node.input(i).constant != none)
          one.constants[i] = node.input(i).constant;
      }
    });
    is_live_ = dependents_of(model_, measured);
  }

  /// Each round learns the sizes up to the first constant that is still in their way.
  Draft run(std::vector<Diagnostic>& notes) {
    constexpr int most_rounds = 400;
    infer::Options options = study_.options();
    options.for_rewriting = true;
    Draft draft = base_.clone();
    std::map<AxisClasses::Id, std::string> settled;
    for (int round = 0; round < most_rounds; ++round) {
      const infer::Inference inference = infer::infer(draft.model(), options);
      const sym::Context::Activation active(*inference.algebra);
      refusal_.reset();
      learn_sizes(inference);
      draft = edited(inference);
      std::map<AxisClasses::Id, std::string> now;
      for (const auto& [id, size] : sizes_) now[id] = sym::to_string(size);
      if (now != std::exchange(settled, now)) continue;
      if (refusal_) throw Refusal(*refusal_);
      notes = std::move(notes_);
      return draft;
    }
    throw Refusal({}, "the sizes did not settle");
  }

  /// A number that equals a freed size is no proof of anything, but is worth a look.
  void warn_of_lookalikes(std::vector<Diagnostic>& notes) const {
    std::set<double> exported;
    for (const ValueId input : study_.graph().inputs) {
      const Dims& sizes = classes_.sizes_of(input);
      for (int axis = 0; axis < std::ssize(sizes); ++axis) {
        if (sizes[axis] > 2 && sizes_.contains(classes_.of_value(input, axis)))
          exported.insert(static_cast<double>(sizes[axis]));
      }
    }
    for_each([&](const infer::InferredNode& node, const infer::MappedAxes& axes) {
      if (axes.family() != Family::elementwise || is_kept(node.id)) return;
      for (std::size_t i = 0; i < node.node().inputs.count; ++i) {
        const auto list =
            node.has_input(i) && !is_computed(node.id, i) ? node.constants(i) : std::nullopt;
        const auto number =
            list && list->size() == 1 ? sym::real_value(list->front()) : std::nullopt;
        if (!number || exported.erase(*number) == 0) continue;
        const NodeRef named = analysis::node_at(study_, {node.id});
        notes.push_back(
            {Severity::warning,
             "size-lookalike",
             named,
             analysis::sentence(
                 named, fmt::format("goes on computing with {}, which was a freed size too: if it "
                                    "was meant as that, the result is wrong at other sizes",
                                    *number)),
             {}});
      }
    });
  }

  void check_readings() const {
    const std::function is_free = [&](AxisClasses::Id id) { return sizes_.contains(id); };
    for_each([&](const infer::InferredNode& node, const infer::MappedAxes& axes) {
      if (is_kept(node.id)) return;
      const std::string_view why = second_reading(node, axes, classes_, is_free, is_live_);
      if (why.empty()) return;
      const std::string wish =
          axes.has_sizes() ? fmt::format(", or the output's shape with {}", request_.wish_option)
                           : "";
      refuse(model_, node.id,
             fmt::format("{}: if it is to stay, name the node with {}{}", why, request_.keep_option,
                         wish));
    });
  }

 private:
  void for_each(const std::function<void(const infer::InferredNode&, const infer::MappedAxes&)>&
                    visit) const {
    const analysis::Study::Session session(study_);
    const auto kinships = infer::kinships_of(model_, study_.options());
    for_each_node(model_, study_.inference(), [&](const infer::InferredNode& node) {
      visit(node, {node, *kinships[node.node().op]});
    });
  }

  [[nodiscard]] bool is_kept(NodeId node) const {
    return std::ranges::count(request_.kept, label_of(model_, node)) != 0;
  }

  void learn_sizes(const infer::Inference& inference) {
    sizes_.clear();
    std::map<std::string, Expr> freed;
    for (const infer::InputSymbol& input : inference.input_symbols) {
      if (std::ranges::count(request_.names, input.original) != 0)
        freed[input.original] = inference.algebra->symbols()[input.id].expr;
    }
    length_ = freed.size() == 1 ? freed.begin()->second : Expr::unknown();
    const auto learn = [&](ValueId value) {
      const Shape& shape = inference.values[value].shape;
      for (int axis = 0; axis < shape.rank() && shape.size() == classes_.sizes_of(value).size();
           ++axis) {
        const auto is_in_size = [&](const auto& one) {
          return infer::mentions(shape[axis], one.second);
        };
        if (shape[axis].known() && !sym::depends_on_contents(shape[axis]) &&
            std::ranges::any_of(freed, is_in_size))
          sizes_.try_emplace(classes_.of_value(value, axis), shape[axis]);
      }
    };
    std::ranges::for_each(study_.graph().inputs, learn);
    for (const auto& [output, axis, name] : request_.wishes)
      sizes_.try_emplace(classes_.of_value(output, axis), freed.at(name));
    ReshapeFactors factors(model_, classes_, sizes_);
    // What follows from a Reshape that still has its old target says nothing of the new sizes.
    std::vector<bool> is_stale(model_.values.size());
    for (const Exported& node : nodes_) {
      bool is_old = std::ranges::any_of(inputs_of(model_, node.id),
                                        [&](ValueId id) { return id != none && is_stale[id]; });
      const bool is_followed = is_reshape(node.family) && !is_computed(node.id, 1);
      if (is_followed) {
        unless_refused([&] { factors.follow(node.id); });
        const ValueId output = first_output(model_, node.id);
        const Shape expected = shape_of(output);
        const auto agrees = [](Expr one, Expr other) {
          return !one.known() || one.is(other) || sym::proves(one == other);
        };
        is_old |= is_freed(input_shape(node.id, 0)) &&
                  !std::ranges::equal(expected, inference.values[output].shape, agrees);
      }
      for (const ValueId output : outputs_of(model_, node.id)) {
        if (output == none) continue;
        is_stale[output] = is_old;
        if (!is_old && !is_followed) learn(output);
      }
    }
  }

  /// A later round may know more, so only the last one's refusal counts.
  void unless_refused(const std::function<void()>& work) {
    try {
      work();
    } catch (const Refusal& refusal) {
      if (!refusal_) refusal_ = refusal;
    }
  }

  [[nodiscard]] Shape shape_of(ValueId value) const {
    return shape_of(value, [&](int axis) { return classes_.of_value(value, axis); });
  }

  [[nodiscard]] bool is_computed(NodeId node, std::size_t input) const {
    const ValueId value = input_of(model_, node, input);
    return value != none && is_live_[value];
  }

  [[nodiscard]] Shape shape_of(ValueId value,
                               const std::function<AxisClasses::Id(int)>& class_of) const {
    Shape shape;
    for (const std::int64_t size : classes_.sizes_of(value)) {
      const auto found = sizes_.find(class_of(shape.rank()));
      shape.push_back(found != sizes_.end() ? found->second : size < 0 ? Expr::unknown() : size);
    }
    return shape;
  }
  [[nodiscard]] Shape input_shape(NodeId node, std::size_t input) const {
    return shape_of(input_of(model_, node, input),
                    [&](int axis) { return classes_.of_input(node, input, axis); });
  }
  static bool is_freed(const Shape& shape) {
    return std::ranges::any_of(shape,
                               [](Expr size) { return size.known() && !size.is_constant(); });
  }

  void note(NodeId id, ValueId value, const Shape& shape, std::string_view reading = {}) {
    const NodeRef node = analysis::node_at(study_, {id});
    const std::string what =
        fmt::format("{} [{}] for {}{}{}", reading.empty() ? "has" : "reads",
                    fmt::join(classes_.sizes_of(value), ", "), infer::to_string(shape),
                    reading.empty() ? "" : ", as ", reading);
    notes_.push_back({Severity::note,
                      reading.empty() ? "size-freed" : "constant-freed",
                      node,
                      analysis::sentence(node, what),
                      {}});
  }

  Draft edited(const infer::Inference& inference) {
    Draft draft = base_.clone();
    ShapeNodes emit(draft, graph::main_graph, inference);
    notes_.clear();
    std::map<std::pair<ValueId, std::string>, ValueId> rebuilt;
    for (const Exported& node : nodes_) {
      emit.work_on(node.id);
      bool is_listed = false;
      unless_refused([&] {
        rebuild_constants(draft, emit, node, rebuilt);
        is_listed = restate(draft, emit, node);
      });
      if (!is_listed) emit.keep(node.id);
    }
    draft.model().graphs[graph::main_graph].nodes = emit.take();
    return draft;
  }

  void rebuild_constants(Draft& draft, ShapeNodes& emit, const Exported& node,
                         std::map<std::pair<ValueId, std::string>, ValueId>& rebuilt) {
    // What a product multiplies by was learnt for this size, and is no table by position.
    const bool is_weight = node.family >= Family::matmul || node.family == Family::fixed;
    for (const auto& [input, tensor] : node.constants) {
      const ValueId value = input_of(model_, node.id, input);
      const Shape shape = input_shape(node.id, input);
      if (!is_freed(shape)) continue;
      const std::pair key(value, infer::to_string(shape));
      if (!rebuilt.contains(key)) {
        const Rebuilt made = rebuild_constant(emit, value, model_.tensors[tensor], shape,
                                              is_weight ? Expr::unknown() : length_);
        rebuilt[key] = made.value;
        note(node.id, value, shape, made.reading);
      }
      draft.set_input(node.id, input, rebuilt[key]);
    }
  }

  /// Gives new sizes to a node that has them as constants. Says whether that has listed the node.
  bool restate(Draft& draft, ShapeNodes& emit, const Exported& node) {
    const ValueId output = first_output(model_, node.id);
    if (output == none) return false;
    const Batched to{shape_of(output)};
    if (!is_freed(to.shape)) return false;
    const auto from = [&] { return Batched{input_shape(node.id, 0)}; };
    const bool is_cut = node.family == Family::slice && node.counts_from_zero &&
                        node.named.size() == 1 && from().shape[node.named[0]].is_constant() &&
                        !to.shape[node.named[0]].is_constant();
    const bool is_reshaped =
        node.family == Family::reshape || (node.family == Family::squeeze && node.named.empty());
    const std::size_t sizes = node.family == Family::fill ? 0 : node.has_sizes ? 3 : is_cut ? 2 : 1;
    if (is_computed(node.id, sizes)) return false;
    if (is_reshaped) {
      emit.restate_reshape(node.id, input_of(draft.model(), node.id, 0), from(), to);
    } else if (node.family == Family::expand) {
      emit.restate_expansion(node.id, from(), to);
    } else if (node.has_sizes) {
      emit.restate_sizes(node.id, node.named, to);
    } else if (node.family == Family::fill) {
      draft.set_input(node.id, sizes, emit.list(to));
    } else if (node.family == Family::range && node.counts_from_zero) {
      draft.set_input(node.id, sizes, emit.scalar(to));
    } else if (is_cut) {
      draft.set_input(node.id, sizes, emit.list({{to.shape[node.named[0]]}}));
    } else {
      return false;
    }
    note(node.id, output, to.shape);
    return is_reshaped;
  }

  const Draft& base_;
  const analysis::Study& study_;
  const graph::Model& model_;
  const Stretch& request_;
  AxisClasses classes_;
  std::vector<Exported> nodes_;
  /// By ValueId: it is computed from a shape, and so follows a freed size by itself.
  std::vector<bool> is_live_;

  // Of the latest round.
  std::map<AxisClasses::Id, Expr> sizes_;
  Expr length_;
  std::optional<Refusal> refusal_;
  std::vector<Diagnostic> notes_;
};

}  // namespace

std::vector<Diagnostic> stretch(Draft& draft, const analysis::Study& exported,
                                const Stretch& request) {
  Stretcher stretcher(draft, exported, request);
  std::vector<Diagnostic> notes;
  Draft result = stretcher.run(notes);
  stretcher.check_readings();
  stretcher.warn_of_lookalikes(notes);
  draft = std::move(result);
  return notes;
}

}  // namespace dimwise::rewrite
