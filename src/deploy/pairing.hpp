// Which inputs and outputs of two models stand for each other.
#pragma once

#include <memory>
#include <vector>

#include "conditions/study.hpp"
#include "dimwise/model/diff.hpp"

namespace dimwise::deploy {

struct Pair {
  graph::ValueId before;
  graph::ValueId after;
};

struct Pairing {
  /// Inputs whose kinds, types, ranks or fixed sizes differ are left out.
  std::vector<Pair> inputs;
  std::vector<Pair> outputs;
};

/// By name, or else by position. Adds the changes that the files' signatures show. Call it outside
/// any session.
Pairing pair_up(const analysis::Study& before, const analysis::Study& after,
                std::vector<Change>& changes);

/// The new model with the old one's input sizes in the place of its dynamic ones, and with the old
/// one's values. Its ids stay as they were. Call it outside any session.
std::shared_ptr<const analysis::Study> fed_as_before(const analysis::Study& before,
                                                     const analysis::Study& after,
                                                     const Pairing& pairing);

}  // namespace dimwise::deploy
