# Each library is taken from the system if it is installed, and otherwise fetched.

include(FetchContent)

function(dimwise_fetch name repository tag)
  FetchContent_Declare(${name} SYSTEM
    URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz ${ARGN})
  FetchContent_MakeAvailable(${name})
  set(${name}_SOURCE_DIR ${${name}_SOURCE_DIR} PARENT_SCOPE)
endfunction()

find_package(fmt 9 QUIET)
if(NOT fmt_FOUND)
  set(FMT_INSTALL ${DIMWISE_INSTALL})
  dimwise_fetch(fmt fmtlib/fmt 9.1.0)
endif()

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  dimwise_fetch(nlohmann_json nlohmann/json v3.11.2)
endif()

# Makes the target dimwise_<name> for a library of which we use only the headers. SOURCE_SUBDIR skips
# its own build.
function(dimwise_headers name header repository tag)
  find_path(DIMWISE_${name}_INCLUDE_DIR ${header})
  set(folder ${DIMWISE_${name}_INCLUDE_DIR})
  if(NOT folder)
    dimwise_fetch(${name} ${repository} ${tag} SOURCE_SUBDIR include)
    set(folder ${${name}_SOURCE_DIR}/include)
  endif()
  add_library(dimwise_${name} INTERFACE)
  target_include_directories(dimwise_${name} SYSTEM INTERFACE ${folder})
endfunction()

dimwise_headers(protozero protozero/pbf_reader.hpp mapbox/protozero v1.7.1)
# Its installed package names a shared library, which would slow the program's start.
dimwise_headers(tomlplusplus toml++/toml.h marzer/tomlplusplus v3.3.0)

if(DIMWISE_BUILD_CLI)
  find_package(CLI11 2.1 QUIET)
  if(NOT CLI11_FOUND)
    dimwise_fetch(CLI11 CLIUtils/CLI11 v2.1.2)
  endif()
endif()

if(DIMWISE_BUILD_TESTS)
  find_package(GTest 1.12 CONFIG QUIET)
  if(NOT GTest_FOUND)
    set(BUILD_GMOCK OFF)
    set(INSTALL_GTEST OFF)
    dimwise_fetch(googletest google/googletest release-1.12.1)
  endif()
endif()

if(DIMWISE_BUILD_BENCHMARKS)
  find_package(benchmark 1.7 QUIET)
  if(NOT benchmark_FOUND)
    set(BENCHMARK_ENABLE_TESTING OFF)
    set(BENCHMARK_ENABLE_INSTALL OFF)
    dimwise_fetch(benchmark google/benchmark v1.7.1)
  endif()
endif()
