# dimwise::einops. The command-line program does not link it, and so needs neither OpenMP nor BLAS.

dimwise_sources(einops_sources src/einops)
add_library(dimwise_einops STATIC ${einops_sources})
add_library(dimwise::einops ALIAS dimwise_einops)
set_target_properties(dimwise_einops PROPERTIES EXPORT_NAME einops)
target_link_libraries(dimwise_einops
  PUBLIC dimwise::core
  PRIVATE $<BUILD_INTERFACE:dimwise_internal> dimwise_kernels)
# As for the kernels, g++ 12 needs this to vectorise.
set_source_files_properties(src/einops/elementwise.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

if(DIMWISE_BUILD_TESTS)
  add_executable(einops_cases EXCLUDE_FROM_ALL tools/einops_cases.cpp)
  target_compile_options(einops_cases PRIVATE -O0)
  target_link_libraries(einops_cases PRIVATE dimwise::einops dimwise_internal)
endif()
