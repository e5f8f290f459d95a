// Holds a new model to the requests that an old one serves.
#pragma once

#include <vector>

#include "deploy/likeness.hpp"

namespace dimwise::deploy {

/// `after` is `fed_as_before`. The `likeness` spares it the proofs that are known already. Call it
/// outside any session.
std::vector<Change> compare_requests(const analysis::Study& before, const analysis::Study& after,
                                     const Pairing& pairing, const Likeness& likeness,
                                     bool heeds_stored_assumptions);

}  // namespace dimwise::deploy
