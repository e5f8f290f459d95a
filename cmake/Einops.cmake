# dimwise::einops and its kernels: Highway for SIMD, and OpenMP and CBLAS where they are found. The
# command-line program does not link these, and so needs neither OpenMP nor BLAS.

if(NOT TARGET hwy::hwy AND NOT TARGET hwy)
  find_package(hwy 1.0.3 CONFIG QUIET)
  if(NOT TARGET hwy::hwy)
    dimwise_fetch(highway
                  OFF HWY_ENABLE_CONTRIB HWY_ENABLE_EXAMPLES HWY_ENABLE_INSTALL HWY_ENABLE_TESTS)
  endif()
endif()
if(NOT TARGET hwy::hwy)
  add_library(hwy::hwy ALIAS hwy)
endif()

dimwise_library(kernels STATIC src/kernels)
dimwise_link_dependency(dimwise_kernels hwy::hwy)
# SSSE3 would serve few processors that SSE4 does not, at a fifth of the compile time. Our code for
# SVE gains nothing from knowing the length of a vector.
set(unused_targets "HWY_SSSE3|HWY_SVE_256|HWY_SVE2_128")
set(dimwise_highway_targets "HWY_DISABLED_TARGETS=(${unused_targets})")
set_source_files_properties(src/kernels/copy_simd.cpp src/kernels/convert_simd.cpp
  PROPERTIES COMPILE_DEFINITIONS ${dimwise_highway_targets})
# These hold tiles of a fixed size in registers, so with SVE they use NEON.
set_source_files_properties(
  src/kernels/blocks_simd.cpp src/kernels/multiply_simd.cpp src/kernels/reduce_simd.cpp
  PROPERTIES COMPILE_DEFINITIONS "HWY_DISABLED_TARGETS=(${unused_targets}|HWY_SVE|HWY_SVE2)")

find_package(OpenMP QUIET COMPONENTS CXX)
if(OpenMP_CXX_FOUND)
  target_link_libraries(dimwise_kernels PRIVATE OpenMP::OpenMP_CXX)
  list(APPEND dimwise_installed_needs OpenMP::OpenMP_CXX)
endif()

if(DIMWISE_USE_BLAS)
  find_path(DIMWISE_CBLAS_INCLUDE_DIR cblas.h PATH_SUFFIXES openblas)
  find_library(DIMWISE_CBLAS_LIBRARY NAMES openblas blis mkl_rt)
  if(DIMWISE_CBLAS_INCLUDE_DIR AND DIMWISE_CBLAS_LIBRARY)
    target_compile_definitions(dimwise_kernels PRIVATE DIMWISE_HAVE_CBLAS)
    target_include_directories(dimwise_kernels SYSTEM PRIVATE ${DIMWISE_CBLAS_INCLUDE_DIR})
    # An installed package finds the library again, by name.
    target_link_libraries(dimwise_kernels PRIVATE
      $<BUILD_INTERFACE:${DIMWISE_CBLAS_LIBRARY}> $<INSTALL_INTERFACE:dimwise::cblas>)
    list(APPEND dimwise_installed_needs dimwise::cblas)
  endif()
endif()

dimwise_library(einops STATIC src/einops)
add_library(dimwise::einops ALIAS dimwise_einops)
target_link_libraries(dimwise_einops PRIVATE dimwise_kernels)

# At -O2, g++ 12 vectorises no loop whose length it does not know.
set_source_files_properties(
  src/kernels/convert_simd.cpp src/kernels/reduce_simd.cpp
  src/kernels/reduce_plain.cpp src/kernels/multiply.cpp src/kernels/multiply_elementwise.cpp
  PROPERTIES COMPILE_OPTIONS $<$<NOT:$<OR:$<CONFIG:Debug>,$<BOOL:${MSVC}>>>:-O3>)
