// Forked processes. Only a header, since the kernels link nothing else of this part.
#pragma once

#ifndef _WIN32
#include <pthread.h>
#endif

namespace dimwise::platform {

inline bool call_in_forked_children([[maybe_unused]] void (*handler)()) {
#ifdef _WIN32
  return true;
#else
  return ::pthread_atfork(nullptr, nullptr, handler) == 0;
#endif
}

}  // namespace dimwise::platform
