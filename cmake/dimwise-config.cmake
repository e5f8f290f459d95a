include(CMakeFindDependencyMacro)
find_dependency(fmt 9)
# Only dimwise::einops needs these, and CMake names a missing one when that target is linked.
find_package(hwy 1.0.3 CONFIG QUIET)
find_package(OpenMP QUIET COMPONENTS CXX)
include(${CMAKE_CURRENT_LIST_DIR}/dimwise-targets.cmake)
