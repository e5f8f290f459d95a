# dimwise::model. Of its dependencies, only fmt is more than headers.

if(NOT TARGET fmt::fmt)
  find_package(fmt 9 CONFIG QUIET)
endif()
if(NOT TARGET fmt::fmt)
  dimwise_fetch(fmt OFF FMT_INSTALL)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 CONFIG QUIET)
endif()
dimwise_headers(nlohmann_json TARGET nlohmann_json::nlohmann_json)
dimwise_headers(protozero HEADER protozero/pbf_reader.hpp)
# Its installed package names a shared library, which would slow the program's start.
dimwise_headers(tomlplusplus HEADER toml++/toml.h)
dimwise_headers(xxhash HEADER xxhash.h)
dimwise_headers(fast_float HEADER fast_float/fast_float.h)
target_link_libraries(dimwise_internal INTERFACE
  fmt::fmt dimwise_fast_float dimwise_nlohmann_json dimwise_protozero dimwise_tomlplusplus
  dimwise_xxhash)

# The algebra stands apart so that its tests build without the rest.
dimwise_library(symbolic OBJECT src/symbolic)
dimwise_compile_by_part(dimwise_symbolic)

dimwise_library(model STATIC src/graph src/onnx src/infer src/conditions src/cost
  src/policy src/guard src/analysis src/rewrite src/render src/deploy)
set(system posix)
if(WIN32)
  set(system windows)
elseif(EMSCRIPTEN)
  set(system web)
endif()
file(GLOB platform_sources CONFIGURE_DEPENDS src/platform/*.cpp src/platform/${system}/*.cpp)
target_sources(dimwise_model PRIVATE ${platform_sources})
dimwise_compile_by_part(dimwise_model)
add_library(dimwise::model ALIAS dimwise_model)
target_sources(dimwise_model PRIVATE $<TARGET_OBJECTS:dimwise_symbolic>)
dimwise_link_dependency(dimwise_model fmt::fmt)
include(src/render/html/assets.cmake)
