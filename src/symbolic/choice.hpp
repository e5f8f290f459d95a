// One view of the atoms that choose: min, max, broadcast and select.
#pragma once

#include <optional>

#include "symbolic/expr.hpp"

namespace dimwise::sym {

struct Choice {
  Cond when;
  Expr yes;
  Expr no;
};

/// Nothing for any other formula.
std::optional<Choice> as_choice(Expr atom);

}  // namespace dimwise::sym
