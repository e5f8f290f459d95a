# Toolchain file: clang where it is installed, else the default compiler.
find_program(DIMWISE_CLANG NAMES clang++-19 clang++)
if(DIMWISE_CLANG)
  set(CMAKE_CXX_COMPILER ${DIMWISE_CLANG})
endif()
