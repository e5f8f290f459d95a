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

/// `after` must hold for all requests of `before`. Call these outside any session.
Likeness likeness_of(const analysis::Study& before, const analysis::Study& after,
                     const Pairing& pairing);
/// The same of the graphs as `fold` leaves them, which takes longer.
Likeness likeness_once_folded(const analysis::Study& before, const analysis::Study& after,
                              const Pairing& pairing);

}  // namespace dimwise::deploy
