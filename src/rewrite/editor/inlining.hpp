// Puts the branch of an If that is always taken in the If's place.
#pragma once

#include <functional>
#include <optional>

#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

/// For an If: true or false to inline its then-branch or its else-branch, and nothing to keep it.
using Decider = std::function<std::optional<bool>(NodeId)>;

/// An If also stays where its opset or its graph could not hold the result, or near a float16.
void inline_branches(Draft& draft, const infer::Inference& inference, const Decider& decide);
/// Inlines each If of which inference shows one branch never to be entered, near a float16 too.
/// Says whether there was any.
bool inline_settled_branches(Draft& draft, const infer::Inference& inference);

}  // namespace dimwise::rewrite
