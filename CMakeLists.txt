cmake_minimum_required(VERSION 3.25)
project(dimwise DESCRIPTION "One language for tensor shapes" LANGUAGES CXX)
# Given to project(), this would also become the version of a parent project that has none.
set(PROJECT_VERSION 0.1.0)

include(cmake/Options.cmake)
include(cmake/Toolchain.cmake)
include(cmake/Fetch.cmake)

# Sets `variable` to the C++ sources in the given folders, so that a new file needs no edit here.
function(dimwise_sources variable)
  list(TRANSFORM ARGN APPEND "/*.cpp" OUTPUT_VARIABLE patterns)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${patterns})
  set(${variable} ${sources} PARENT_SCOPE)
endfunction()

# Compiles each part of the target as one file. Most of the time of a single file goes on the headers
# and the templates that it shares with its neighbours.
function(dimwise_compile_by_part target)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    cmake_path(RELATIVE_PATH source BASE_DIRECTORY ${PROJECT_SOURCE_DIR} OUTPUT_VARIABLE path)
    string(REGEX MATCH "^src/infer/rules|^src/[a-z]+|^cli" part ${path})
    string(MAKE_C_IDENTIFIER "${part}" group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${DIMWISE_UNITY} UNITY_BUILD_MODE GROUP)
endfunction()

# dimwise_library(NAME TYPE FOLDER...) compiles dimwise_<NAME>. It can go into a shared library, which
# then exports none of its symbols. A parent project builds it only if it links or installs it.
function(dimwise_library name type)
  dimwise_sources(sources ${ARGN})
  add_library(dimwise_${name} ${type} ${sources})
  set_target_properties(dimwise_${name} PROPERTIES EXPORT_NAME ${name}
    POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  if(NOT PROJECT_IS_TOP_LEVEL AND NOT DIMWISE_INSTALL)
    set_target_properties(dimwise_${name} PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  target_link_libraries(dimwise_${name}
    PUBLIC dimwise::core PRIVATE $<BUILD_INTERFACE:dimwise_internal>)
endfunction()

add_library(dimwise_core INTERFACE)
add_library(dimwise::core ALIAS dimwise_core)
target_include_directories(dimwise_core INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(dimwise_core INTERFACE cxx_std_20)
# Patterns are parsed at compile time, which takes more steps than MSVC allows by default, and
# DIMWISE_EVERY_NTH needs a preprocessor that follows the standard.
target_compile_options(dimwise_core INTERFACE
  "$<$<CXX_COMPILER_ID:MSVC>:/constexpr:steps10000000;/Zc:preprocessor>")

add_library(dimwise_contract INTERFACE)
add_library(dimwise::contract ALIAS dimwise_contract)
target_link_libraries(dimwise_contract INTERFACE dimwise::core)

# What our own sources need and our users do not.
add_library(dimwise_internal INTERFACE)
target_include_directories(dimwise_internal INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(dimwise_internal INTERFACE ${dimwise_warnings})
target_link_libraries(dimwise_internal INTERFACE dimwise::core)

set(dimwise_installed_needs "")
if("model" IN_LIST DIMWISE_COMPONENTS)
  include(cmake/Model.cmake)
endif()
if("einops" IN_LIST DIMWISE_COMPONENTS)
  include(cmake/Einops.cmake)
endif()
if(DIMWISE_BUILD_CLI)
  include(cmake/Program.cmake)
endif()
if(DIMWISE_BUILD_PYTHON)
  add_subdirectory(python)
endif()
if(EMSCRIPTEN AND PROJECT_IS_TOP_LEVEL)
  add_subdirectory(js/native)
endif()
if(DIMWISE_BUILD_TESTS)
  enable_testing()
  include(cmake/Tests.cmake)
  add_subdirectory(examples)
  add_subdirectory(tests/docs)
endif()
if(DIMWISE_BUILD_TESTS OR DIMWISE_LIBFUZZER)
  add_subdirectory(fuzz)
endif()
if(DIMWISE_BUILD_BENCHMARKS)
  include(cmake/Benchmarks.cmake)
endif()
if(DIMWISE_INSTALL)
  include(cmake/Install.cmake)
endif()
