// Holds a model to a limit on memory.
#pragma once

#include <cstdint>
#include <memory>

#include "conditions/verdict.hpp"

namespace dimwise::analysis {

enum class Limited : std::uint8_t { session, total };

/// Sets the verdict's `memory_fit`, and adds an error unless the model provably fits. One input
/// size without an upper end only has to fit up to some size, except under `strict`.
void hold_to_memory(const std::shared_ptr<const Study>& study, std::int64_t limit, Limited limited,
                    bool strict, Verdict& verdict);

}  // namespace dimwise::analysis
