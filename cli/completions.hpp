// Completion in shells. Each script only asks the program what may come next.
#pragma once

#include <string>
#include <string_view>

namespace dimwise::cli {

/// Throws an Error with the code "usage" for a shell that has none. The script runs
/// `dimwise --complete WORD... CURRENT`, with a colon before the word at the cursor, since
/// PowerShell drops an empty one. Each line of the answer has a word, a tab and what it is for. No
/// line means that a file is wanted.
std::string completion_script(std::string_view shell);

}  // namespace dimwise::cli
