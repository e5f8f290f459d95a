#include "platform/process.hpp"

#include <fcntl.h>
#include <io.h>

#include <cstdio>
#include <cstdlib>

#include "platform/windows/win32.hpp"

// windows.h must come first.
#include <shellapi.h>

namespace dimwise::platform {
namespace {

/// The console outlives the program, so it gets its code page back.
void show_utf8_until_exit() {
  static const UINT before = ::GetConsoleOutputCP();
  if (::SetConsoleOutputCP(CP_UTF8) == 0) return;
  std::atexit([] { ::SetConsoleOutputCP(before); });
  ::SetConsoleCtrlHandler(
      [](DWORD /*event*/) -> BOOL {
        ::SetConsoleOutputCP(before);
        return FALSE;
      },
      TRUE);
}

}  // namespace

// `argv` is in a code page, which lacks most characters.
std::vector<std::string> start_program(int /*argc*/, char** /*argv*/) {
  ::_setmode(::_fileno(stdout), _O_BINARY);
  ::_setmode(::_fileno(stderr), _O_BINARY);
  show_utf8_until_exit();
  int count = 0;
  LPWSTR* const wide = ::CommandLineToArgvW(::GetCommandLineW(), &count);
  std::vector<std::string> words(count);
  for (int i = 0; i < count; ++i) words[i] = win32::utf8_of(wide[i]);
  ::LocalFree(static_cast<void*>(wide));
  return words;
}

// A console follows escape sequences only once it is asked to.
bool is_terminal(Stream stream) {
  HANDLE console = win32::handle_of(stream);
  DWORD mode = 0;
  return ::GetConsoleMode(console, &mode) != 0 &&
         ::SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

bool is_redirected(Stream stream, const std::string& path) {
  const FileVersion open = win32::version_from(win32::handle_of(stream));
  return open.is_regular && open == version_of(path);
}

}  // namespace dimwise::platform
