// Linear models, support vector machines and tree ensembles.
#include <algorithm>

#include "infer/rules/classical/families.hpp"
#include "infer/rules/classical/samples.hpp"
#include "infer/rules/network/operands.hpp"

namespace dimwise::infer::classical {
namespace {

using network::positive_integer;

void set_predictions(Site& site, const Samples& samples, const Labels& labels, Expr scores) {
  site.set_output(0, labels.dtype, {samples.count});
  site.set_output(1, DType::float32, {samples.count, scores});
}

/// ONNX Runtime reads as many coefficients as the input calls for, and ignores any left over.
void require_coefficients(Site& site, const Samples& samples, std::int64_t rows) {
  const std::int64_t width = std::ssize(site.reals("coefficients")) / rows;
  site.require(samples.features <= width, "needs at most {} features, as it has coefficients for",
               width);
}

void linear_classifier(Site& site) {
  const Labels labels = labels_in(site, "classlabels_strings", "classlabels_ints");
  const std::int64_t rows = std::ssize(site.reals("intercepts"));
  network::require_implemented(site, rows > 0, "intercepts");
  const Samples samples = samples_in(site);
  require_coefficients(site, samples, rows > 0 ? rows : labels.count);
  site.refuse(rows > 0 && (std::ssize(site.reals("coefficients")) % rows != 0 ||
                           (rows == 1 && labels.count > 2)),
              "needs coefficients and an intercept for each class");
  const bool is_binary = rows == 1 && labels.count == 2;
  if (rows > labels.count) site.fail("needs a label for each of its {} intercepts", rows);
  set_predictions(site, samples, labels, is_binary || rows == 0 ? labels.count : rows);
}

void linear_regressor(Site& site) {
  const std::int64_t targets = positive_integer(site, "targets", 1);
  const Samples samples = samples_in(site);
  require_coefficients(site, samples, targets);
  site.set_output(0, DType::float32, {samples.count, targets});
}

/// Without support vectors the machine is linear, with `rows` rows of coefficients.
void require_support_width(Site& site, const Samples& samples, Expr vectors, std::int64_t rows) {
  const std::int64_t count = std::max<std::int64_t>(vectors.value().value_or(0), 1);
  const std::int64_t coefficients = std::ssize(site.reals("coefficients"));
  site.refuse(site.reals("kernel_params").size() != 3, "needs three kernel_params");
  site.refuse(std::ssize(site.reals("support_vectors")) % count != 0 ||
                  (sym::proves(vectors > 0) && site.reals("support_vectors").empty()) ||
                  coefficients / count < std::max<std::int64_t>(rows - 1, 1),
              "needs features and coefficients for each of {} vectors", count);
  const Expr width = sym::proves(vectors > 0)
                         ? sym::floor_div(site.reals("support_vectors").size(), vectors)
                         : sym::floor_div(site.reals("coefficients").size(), rows);
  site.require(samples.features == width, "needs {} features", width);
}

void svm_classifier(Site& site) {
  const Labels labels = labels_in(site, "classlabels_strings", "classlabels_ints");
  Expr vectors = 0;
  for (const std::int64_t count : site.integers("vectors_per_class")) vectors += count;
  const Samples samples = samples_in(site);
  require_support_width(site, samples, vectors, labels.count);
  const std::int64_t pairs = vectors.is(0) ? 1 : labels.count * (labels.count - 1) / 2;
  const std::int64_t sigmoids = std::ssize(site.reals("prob_a"));
  site.refuse(std::ssize(site.reals("rho")) < pairs || (sigmoids > 0 && sigmoids < pairs),
              "needs rho and probabilities for each two classes");
  site.refuse(site.has_attribute("vectors_per_class") &&
                  std::ssize(site.integers("vectors_per_class")) != labels.count,
              "needs vectors for each class");
  // Without probabilities, the scores are those of the contests between each two classes.
  const bool is_pairwise = !vectors.is(0) && site.reals("prob_a").empty();
  Expr scores = labels.count;
  if (is_pairwise) scores = labels.count > 2 ? sym::floor_div(scores * (scores - 1), 2) : 2;
  set_predictions(site, samples, labels, scores);
}

void svm_regressor(Site& site) {
  const Samples samples = samples_in(site);
  require_support_width(site, samples, site.integer("n_supports", 0), 1);
  site.set_output(0, DType::float32, {samples.count, 1});
}

/// Demands every feature that a branch tests.
Samples tree_samples(Site& site) {
  const auto features = site.integers("nodes_featureids");
  // TreeEnsemble lists its leaves apart, and its modes are numbers.
  const auto modes =
      site.op() == "TreeEnsemble" ? std::span<const std::string_view>{} : site.texts("nodes_modes");
  std::int64_t tested = 0;
  std::int64_t listed = 0;
  for (std::size_t i = 0; i < features.size(); ++i) {
    listed = std::max(listed, features[i]);
    if (i >= modes.size() || modes[i] != "LEAF") tested = std::max(tested, features[i]);
  }
  const Samples samples = samples_in(site);
  site.require(samples.features > tested, "needs feature {}, which its trees test", tested);
  site.caution_in(release_1_24, samples.features > listed, "needs feature {}, which a leaf names",
                  listed);
  if (site.has_rank(0) && listed > 0) {
    network::require_implemented(site, site.shape(0).rank() == 2, "a matrix of samples");
  }
  return samples;
}

/// Each branch must lead to nodes of its own tree, and each weight lie on a node.
void check_trees(Site& site, const std::string& prefix, std::int64_t targets) {
  const auto trees = site.integers("nodes_treeids");
  const auto ids = site.integers("nodes_nodeids");
  const auto modes = site.texts("nodes_modes");
  std::vector<std::pair<std::int64_t, std::int64_t>> nodes;
  for (std::size_t i = 0; i < std::min(trees.size(), ids.size()); ++i)
    nodes.emplace_back(trees[i], ids[i]);
  std::ranges::sort(nodes);
  const auto exists = [&](std::int64_t tree, std::int64_t id) {
    return std::ranges::binary_search(nodes, std::pair(tree, id));
  };
  bool are_whole = !nodes.empty() && std::ranges::adjacent_find(nodes) == nodes.end();
  const auto features = site.integers("nodes_featureids");
  for (const std::string_view name : {"nodes_truenodeids", "nodes_falsenodeids"}) {
    const auto next = site.integers(name);
    for (std::size_t i = 0;
         i < std::min({next.size(), nodes.size(), modes.size(), features.size()}); ++i) {
      are_whole &= modes[i] == "LEAF" || (features[i] >= 0 && next[i] >= 0 && next[i] != ids[i] &&
                                          exists(trees[i], next[i]));
    }
  }
  const auto leaf_trees = site.integers(prefix + "treeids");
  const auto leaves = site.integers(prefix + "nodeids");
  for (std::size_t i = 0; i < std::min(leaf_trees.size(), leaves.size()); ++i)
    are_whole &= exists(leaf_trees[i], leaves[i]);
  site.refuse(!are_whole, "needs trees whose branches and weights name their own nodes");
  const auto bases = std::ssize(site.reals("base_values"));
  site.refuse(bases != 0 && bases != targets && (prefix != "class_" || targets != 2 || bases != 1),
              "needs a base value for each of {} targets", targets);
  const auto is_target = [&](std::int64_t id) { return id >= 0 && id < targets; };
  site.refuse(!std::ranges::all_of(site.integers(prefix + "ids"), is_target),
              "needs {}ids below {}", prefix, targets);
}

void tree_ensemble_classifier(Site& site) {
  const Labels labels = labels_in(site, "classlabels_strings", "classlabels_int64s");
  check_trees(site, "class_", labels.count);
  set_predictions(site, tree_samples(site), labels, labels.count);
}

void tree_ensemble(Site& site) {
  const DType dtype = site.op() == "TreeEnsemble" ? site.dtype(0) : DType::float32;
  const Expr rows = tree_samples(site).count;
  if (site.op() != "TreeEnsemble") check_trees(site, "target_", site.integer("n_targets", 0));
  site.set_output(0, dtype, {rows, positive_integer(site, "n_targets")});
}

}  // namespace

void add_predictor_rules(OperatorTable& table) {
  table.add(domain::ml, "LinearClassifier", linear_classifier, uncounted, holds_weights);
  table.add(domain::ml, "LinearRegressor", linear_regressor, uncounted, holds_weights);
  table.add(domain::ml, "SVMClassifier", svm_classifier, uncounted, holds_weights);
  table.add(domain::ml, "SVMRegressor", svm_regressor, uncounted, holds_weights);
  table.add(domain::ml, {"TreeEnsemble", "TreeEnsembleRegressor"}, tree_ensemble, no_products,
            holds_weights);
  table.add(domain::ml, "TreeEnsembleClassifier", tree_ensemble_classifier, no_products,
            holds_weights);
}

}  // namespace dimwise::infer::classical
