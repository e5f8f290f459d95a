// One Value that describes whichever of several holds.
#pragma once

#include <span>

#include "infer/value.hpp"
#include "symbolic/arena.hpp"

namespace dimwise::infer {

class Site;

/// Exactly one of the cases holds on any run. Symbols from `first_local` on mean something only
/// within their case, and do not appear in the result, unless there is just one case.
Value join(Site& site, std::span<const Alternative> cases, sym::SymbolId first_local);

/// What two values have in common, with a select on `when` for the sizes that differ. An unknown
/// `when` makes those unknown.
Value either(Cond when, const Value& yes, const Value& no);

}  // namespace dimwise::infer
