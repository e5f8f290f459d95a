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

# protozero is only headers and has no package file. SOURCE_SUBDIR skips its own build.
find_path(DIMWISE_PROTOZERO_INCLUDE_DIR protozero/pbf_reader.hpp)
add_library(dimwise_protozero INTERFACE)
if(DIMWISE_PROTOZERO_INCLUDE_DIR)
  target_include_directories(dimwise_protozero SYSTEM INTERFACE ${DIMWISE_PROTOZERO_INCLUDE_DIR})
else()
  dimwise_fetch(protozero mapbox/protozero v1.7.1 SOURCE_SUBDIR include)
  target_include_directories(dimwise_protozero SYSTEM INTERFACE ${protozero_SOURCE_DIR}/include)
endif()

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
