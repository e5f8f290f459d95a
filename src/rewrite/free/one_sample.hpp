// Turns a model that was made for a batch of several into one for a single sample.
#pragma once

#include "conditions/samples.hpp"
#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

/// The proof is of this study, whose session is needed. The inputs' types are the caller's to
/// change.
void cut_to_one_sample(Draft& draft, const analysis::Study& study,
                       const analysis::SampleProof& proof, std::int64_t batch);

}  // namespace dimwise::rewrite
