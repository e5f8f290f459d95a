// Everyday sizes in words.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "conditions/study.hpp"

namespace dimwise::analysis {

struct Advice {
  std::string subject;  ///< "height", or "past + seq"
  std::string words;    ///< continues "is": "a multiple of 32"
  std::vector<sym::SymbolId> sizes;
  std::vector<sym::Cond> rules;
};

/// One for each size that the clauses limit alone, and one for each clause on several. Needs a
/// session.
std::vector<Advice> advice_on(const Study& study, std::span<const Clause> clauses);

}  // namespace dimwise::analysis
