cmake_minimum_required(VERSION 3.25)
project(dimwise VERSION 0.1.0 DESCRIPTION "One language for tensor shapes" LANGUAGES CXX)

option(DIMWISE_BUILD_CLI "Build the dimwise program" ${PROJECT_IS_TOP_LEVEL})
option(DIMWISE_BUILD_PYTHON "Build the Python package" OFF)
option(DIMWISE_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
option(DIMWISE_BUILD_TESTS "Build the tests" OFF)
option(DIMWISE_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(DIMWISE_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)

include(GNUInstallDirs)
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/QuickStart.cmake)

# Sets `variable` to the C++ sources in the given folders, so that a new file needs no edit here.
function(dimwise_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

add_library(dimwise_core INTERFACE)
add_library(dimwise::core ALIAS dimwise_core)
target_include_directories(dimwise_core INTERFACE
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_compile_features(dimwise_core INTERFACE cxx_std_20)

add_library(dimwise_contract INTERFACE)
add_library(dimwise::contract ALIAS dimwise_contract)
target_link_libraries(dimwise_contract INTERFACE dimwise::core)

# What our own sources need and our users do not.
add_library(dimwise_internal INTERFACE)
target_include_directories(dimwise_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(dimwise_internal INTERFACE ${dimwise_warnings})
target_link_libraries(dimwise_internal INTERFACE
  dimwise::core fmt::fmt nlohmann_json::nlohmann_json dimwise_protozero dimwise_tomlplusplus)

# The algebra stands apart so that its tests build without the rest.
dimwise_sources(symbolic_sources src/symbolic)
add_library(dimwise_symbolic OBJECT ${symbolic_sources})
target_link_libraries(dimwise_symbolic PRIVATE dimwise_internal)

dimwise_sources(model_sources src/graph src/onnx src/infer src/analysis src/rewrite src/render)
add_library(dimwise_model STATIC ${model_sources} $<TARGET_OBJECTS:dimwise_symbolic>)
add_library(dimwise::model ALIAS dimwise_model)
target_link_libraries(dimwise_model
  PUBLIC dimwise::core
  PRIVATE $<BUILD_INTERFACE:dimwise_internal> $<INSTALL_INTERFACE:fmt::fmt>)
include(src/render/html/assets.cmake)

include(cmake/Kernels.cmake)
include(cmake/Einops.cmake)

# The libraries are static, and can go into a shared one, which then exports none of their symbols.
set_target_properties(dimwise_symbolic dimwise_model dimwise_kernels dimwise_einops PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

dimwise_sources(cli_sources cli)
if(DIMWISE_BUILD_CLI AND cli_sources)
  add_executable(dimwise ${cli_sources})
  target_compile_definitions(dimwise PRIVATE DIMWISE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(dimwise PRIVATE dimwise::model dimwise_internal CLI11::CLI11)
  dimwise_start_quickly(dimwise)
endif()

if(DIMWISE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(DIMWISE_BUILD_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
  add_subdirectory(examples)
  add_subdirectory(tests/docs)
endif()
if(DIMWISE_BUILD_BENCHMARKS)
  include(cmake/Benchmarks.cmake)
endif()
if(DIMWISE_INSTALL)
  include(cmake/Install.cmake)
endif()
