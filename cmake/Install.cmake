# Installs the program, the libraries and a package for find_package(dimwise).

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dimwise)
set_target_properties(dimwise_core PROPERTIES EXPORT_NAME core)
set_target_properties(dimwise_contract PROPERTIES EXPORT_NAME contract)

# Each component has a file of its own, so that it can be loaded without the others' dependencies.
set(contract_targets dimwise_core dimwise_contract)
set(einops_targets dimwise_kernels dimwise_einops)
set(model_targets dimwise_model)
set(components contract ${DIMWISE_COMPONENTS})
list(REMOVE_DUPLICATES components)
foreach(component IN LISTS components)
  install(TARGETS ${${component}_targets} EXPORT dimwise-${component})
  install(EXPORT dimwise-${component} NAMESPACE dimwise:: DESTINATION ${package_dir})
endforeach()

target_include_directories(dimwise_core INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
install(DIRECTORY include/dimwise TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/dimwise)
if(DIMWISE_BUILD_CLI)
  install(TARGETS dimwise)
endif()

# fmt's symbols carry its major version, so users must link the same one.
set(fmt_versions "")
if(fmt_VERSION_MAJOR)
  math(EXPR next "${fmt_VERSION_MAJOR} + 1")
  set(fmt_versions "${fmt_VERSION_MAJOR}...<${next}")
endif()
get_filename_component(cblas_name "${DIMWISE_CBLAS_LIBRARY}" NAME_WE)
string(REGEX REPLACE "^lib" "" cblas_name "${cblas_name}")
configure_file(cmake/dimwise-config.cmake.in package/dimwise-config.cmake @ONLY)
write_basic_package_version_file(package/dimwise-config-version.cmake COMPATIBILITY SameMajorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir})
