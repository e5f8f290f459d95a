// Frees heights, widths and lengths, where the graph forces what each constant must become.
#pragma once

#include <string>
#include <vector>

#include "conditions/study.hpp"
#include "dimwise/model/results.hpp"
#include "rewrite/editor/draft.hpp"

namespace dimwise::rewrite {

struct Stretch {
  /// An axis of an output that is to have the size of a freed one.
  struct Wish {
    ValueId output;
    int axis;
    std::string size;
  };

  std::vector<std::string> names;
  std::vector<Wish> wishes;
  /// The nodes whose constants are settings.
  std::vector<std::string> kept;
  /// What the user calls those two.
  std::string_view wish_option;
  std::string_view keep_option;
};

/// `draft` is the study's model, but for inputs that declare the `names`. Gives a note for each
/// constant that was taken for a size. Call it outside any session.
std::vector<Diagnostic> stretch(Draft& draft, const analysis::Study& exported,
                                const Stretch& request);

}  // namespace dimwise::rewrite
