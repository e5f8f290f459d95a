// The process and its standard streams, for the program. posix/ and windows/ each define these.
#pragma once

#include <string>
#include <vector>

#include "platform/file.hpp"

namespace dimwise::platform {

/// Makes the standard streams carry bytes unchanged and show UTF-8, and a limit on a file's size an
/// error like a full disk. Gives the words of the command line, in the encoding of paths.
std::vector<std::string> start_program(int argc, char** argv);

/// Whether it is a terminal that follows escape sequences.
bool is_terminal(Stream stream);

/// Whether the stream is the file or the pipe at this path. A device does not count.
bool is_redirected(Stream stream, const std::string& path);

}  // namespace dimwise::platform
