# clang with libc++, which macOS has. This build also stands in for MSVC as far as it can: it uses no
# built-in function or extension, and the iterators of arrays and string views are no pointers.
set(CMAKE_C_COMPILER clang-19)
set(CMAKE_CXX_COMPILER clang++-19)
string(JOIN " " CMAKE_CXX_FLAGS_INIT -stdlib=libc++ -Wpedantic
  -Wno-gnu-zero-variadic-macro-arguments -DDIMWISE_STANDARD_ONLY
  -D_LIBCPP_ABI_USE_WRAP_ITER_IN_STD_ARRAY -D_LIBCPP_ABI_USE_WRAP_ITER_IN_STD_STRING_VIEW
  -D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_EXTENSIVE)
