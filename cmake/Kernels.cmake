# The kernels of dimwise::einops: Highway for SIMD, and OpenMP and CBLAS where they are found.

find_package(hwy 1.0.3 CONFIG QUIET)
if(NOT hwy_FOUND)
  foreach(part CONTRIB EXAMPLES TESTS)
    set(HWY_ENABLE_${part} OFF)
  endforeach()
  set(HWY_ENABLE_INSTALL ${DIMWISE_INSTALL})
  dimwise_fetch(highway google/highway 1.0.7)
  add_library(hwy::hwy ALIAS hwy)
endif()

dimwise_sources(kernel_sources src/kernels)
add_library(dimwise_kernels STATIC ${kernel_sources})
set_target_properties(dimwise_kernels PROPERTIES EXPORT_NAME kernels)
target_link_libraries(dimwise_kernels
  PUBLIC dimwise::core
  PRIVATE $<BUILD_INTERFACE:dimwise_internal> hwy::hwy)
# SSSE3 would serve few processors that SSE4 does not, at a fifth of the compile time.
target_compile_definitions(dimwise_kernels PUBLIC $<BUILD_INTERFACE:HWY_DISABLED_TARGETS=HWY_SSSE3>)
# At -O2, g++ 12 vectorises no loop whose length it does not know.
set_source_files_properties(src/kernels/reduce_plain.cpp src/kernels/multiply.cpp PROPERTIES
  COMPILE_OPTIONS $<$<NOT:$<CONFIG:Debug>>:-O3>)

find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(dimwise_kernels PRIVATE OpenMP::OpenMP_CXX)
endif()

option(DIMWISE_USE_BLAS "Hand large matrix products to CBLAS, if it is found" ON)
if(DIMWISE_USE_BLAS)
  find_path(DIMWISE_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
  find_library(DIMWISE_CBLAS_LIBRARY NAMES openblas blis mkl_rt)
  if(DIMWISE_CBLAS_INCLUDE_DIR AND DIMWISE_CBLAS_LIBRARY)
    target_compile_definitions(dimwise_kernels PRIVATE DIMWISE_HAVE_CBLAS)
    target_include_directories(dimwise_kernels SYSTEM PRIVATE ${DIMWISE_CBLAS_INCLUDE_DIR})
    target_link_libraries(dimwise_kernels PRIVATE ${DIMWISE_CBLAS_LIBRARY})
  endif()
endif()
