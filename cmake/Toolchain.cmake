# Compiler and linker settings. As a subproject we leave the caller's tools alone.

set(CMAKE_CXX_EXTENSIONS OFF)
# Real formulas are evaluated one rounding at a time, which a fused multiply-add would change.
if(MSVC)
  set(dimwise_warnings /W2 /fp:precise /utf-8 /permissive- /Zc:__cplusplus /bigobj
                       /D_CRT_SECURE_NO_WARNINGS /DNOMINMAX)
  set(dimwise_least_optimisation /Od)
else()
  set(dimwise_warnings -Wall -Wextra -Wno-missing-field-initializers -ffp-contract=off)
  set(dimwise_least_optimisation -O0)
endif()
if(MINGW AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_SYSTEM_PROCESSOR MATCHES "64")
  # There, g++ does not align the stack for the AVX registers that it spills.
  list(APPEND dimwise_warnings -Wa,-muse-unaligned-vector-move,-mbig-obj)
endif()
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 13)
  # When it optimises, g++ 12 gives these falsely for plain uses of std::string and std::ranges.
  list(APPEND dimwise_warnings $<$<NOT:$<CONFIG:Debug>>:-Wno-restrict>
                               $<$<NOT:$<CONFIG:Debug>>:-Wno-array-bounds>)
elseif(CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  # clang 19 gives this from inside libstdc++ 12's std::stable_sort. g++ still checks our own code.
  list(APPEND dimwise_warnings -Wno-deprecated-declarations)
endif()

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()

  find_program(DIMWISE_CCACHE ccache)
  if(DIMWISE_CCACHE AND NOT MSVC AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
    set(CMAKE_CXX_COMPILER_LAUNCHER ${DIMWISE_CCACHE})
  endif()

  if(LINUX AND NOT CMAKE_CROSSCOMPILING)
    include(CheckLinkerFlag)
    check_linker_flag(CXX -fuse-ld=mold DIMWISE_HAVE_MOLD)
    if(DIMWISE_HAVE_MOLD)
      add_link_options(-fuse-ld=mold)
    endif()
  elseif(WIN32)
    # Programs get the stack that they have elsewhere, and not 1 MB.
    add_link_options($<IF:$<BOOL:${MSVC}>,/STACK:8388608,LINKER:--stack=8388608>)
  endif()
endif()

if(DIMWISE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_compile_definitions(_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()
