// What two models compute in the same way, for where their shapes alone prove too little.
//
// Values get one number if they come of the same operator, attributes and inputs. Weights count by
// their types alone, unless a size or an index follows from them.
#pragma once

#include <set>

#include "conditions/study.hpp"
#include "deploy/pairing.hpp"

namespace dimwise::deploy {

struct Likeness {
  /// Each node of the new model that may fail is one of the old model's.
  bool fails_no_more = false;
  /// Of the old model.
  std::set<graph::ValueId> same_outputs;
};

/// Of the graphs as they are, or as `fold` leaves them. Call it outside any session.
Likeness likeness_of(const analysis::Study& before, const analysis::Study& after,
                     const Pairing& pairing, bool once_folded);

}  // namespace dimwise::deploy
