// Bringing together what happens under guards: the branches of an If, or a node that runs once for
// each rank its input may have.
#pragma once

#include <span>

#include "infer/driver.hpp"

namespace dimwise::infer {

/// Records the outcome's demands so that they hold only under its guard. An outcome that fails
/// rules its guard out. Ends the rule with an error if that cannot be.
void adopt_demands(Site& site, const Outcome& outcome);

/// Adopts the demands of outcomes of which exactly one happens on any run, and sets the node's
/// outputs to their joined values. Symbols from `first_local` on arose within an outcome.
void merge_branches(Site& site, std::span<Outcome> outcomes, sym::SymbolId first_local);

}  // namespace dimwise::infer
