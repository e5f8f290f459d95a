# dimwise::model. Of its dependencies, only fmt is more than headers.

if(NOT TARGET fmt::fmt)
  find_package(fmt 9 CONFIG QUIET)
endif()
if(NOT TARGET fmt::fmt)
  dimwise_fetch(fmt fmtlib/fmt 9.1.0 OFF FMT_INSTALL)
endif()
if(NOT TARGET nlohmann_json::nlohmann_json)
  find_package(nlohmann_json 3.11 CONFIG QUIET)
endif()
dimwise_headers(nlohmann_json nlohmann/json v3.11.2 TARGET nlohmann_json::nlohmann_json)
dimwise_headers(protozero mapbox/protozero v1.7.1 HEADER protozero/pbf_reader.hpp)
# Its installed package names a shared library, which would slow the program's start.
dimwise_headers(tomlplusplus marzer/tomlplusplus v3.3.0 HEADER toml++/toml.h)
dimwise_headers(xxhash Cyan4973/xxHash v0.8.1 HEADER xxhash.h)
target_link_libraries(dimwise_internal INTERFACE
  fmt::fmt dimwise_nlohmann_json dimwise_protozero dimwise_tomlplusplus dimwise_xxhash)

# The algebra stands apart so that its tests build without the rest.
dimwise_library(symbolic OBJECT src/symbolic)
dimwise_compile_by_part(dimwise_symbolic)

dimwise_library(model STATIC src/platform src/graph src/onnx src/infer src/conditions src/cost
  src/policy src/guard src/analysis src/rewrite src/render src/deploy)
dimwise_compile_by_part(dimwise_model)
add_library(dimwise::model ALIAS dimwise_model)
target_sources(dimwise_model PRIVATE $<TARGET_OBJECTS:dimwise_symbolic>)
dimwise_link_dependency(dimwise_model fmt::fmt)
include(src/render/html/assets.cmake)
