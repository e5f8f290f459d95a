# Installs the program, the library and a package for find_package(dimwise).

include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/dimwise)
set_target_properties(dimwise_core PROPERTIES EXPORT_NAME core)
set_target_properties(dimwise_model PROPERTIES EXPORT_NAME model)
set_target_properties(dimwise_contract PROPERTIES EXPORT_NAME contract)
install(TARGETS dimwise_core dimwise_contract dimwise_model EXPORT dimwise-targets)
install(TARGETS dimwise_kernels dimwise_einops EXPORT dimwise-targets)
install(EXPORT dimwise-targets NAMESPACE dimwise:: DESTINATION ${package_dir})
install(DIRECTORY include/dimwise TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
if(TARGET dimwise)
  install(TARGETS dimwise)
endif()

write_basic_package_version_file(dimwise-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/dimwise-config.cmake ${PROJECT_BINARY_DIR}/dimwise-config-version.cmake
        DESTINATION ${package_dir})
