# The package's two extension modules. Beside them go links to its Python files, so that the package
# can be imported from <build>/python and an edit needs no build.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy
             ${SKBUILD_SABI_COMPONENT})
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
find_package(nanobind CONFIG REQUIRED)

set(package ${CMAKE_CURRENT_BINARY_DIR}/dimwise)
add_custom_target(python)

# Builds dimwise._<name> from src/<name>/.
function(dimwise_python_module name)
  dimwise_sources(sources src/${name})
  if(NOT sources)
    return()
  endif()
  set(module python_${name})
  # A wheel for Python 3.12 also serves all later ones.
  nanobind_add_module(${module} STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS NB_DOMAIN dimwise
                      ${sources})
  set_target_properties(${module} PROPERTIES OUTPUT_NAME _${name}
                        LIBRARY_OUTPUT_DIRECTORY $<1:${package}>)
  target_include_directories(${module} PRIVATE src)
  target_compile_definitions(${module} PRIVATE DIMWISE_VERSION="${PROJECT_VERSION}")
  target_link_libraries(${module} PRIVATE dimwise_internal ${ARGN})
  add_dependencies(python ${module})
  if(SKBUILD)
    install(TARGETS ${module} LIBRARY DESTINATION dimwise COMPONENT wheel)
  endif()
endfunction()

dimwise_python_module(model dimwise::model)
dimwise_python_module(arrays dimwise::contract dimwise::einops Python::NumPy)

if(SKBUILD)
  install(TARGETS dimwise RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT wheel)
  set(licences ${SKBUILD_METADATA_DIR}/licenses/third-party)
  execute_process(COMMAND ${Python_EXECUTABLE} ${PROJECT_SOURCE_DIR}/tools/python_licences.py
                          ${CMAKE_CURRENT_BINARY_DIR}/licences COMMAND_ERROR_IS_FATAL ANY)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/licences/ DESTINATION ${licences} COMPONENT wheel)
  # In a manylinux image, auditwheel adds GCC's OpenMP library.
  install(DIRECTORY /usr/share/licenses/libgcc DESTINATION ${licences} COMPONENT wheel OPTIONAL)
  return()
endif()

file(GLOB_RECURSE stale_links ${package}/*.py ${package}/*.pyi)
file(REMOVE ${stale_links} ${package}/py.typed)
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/dimwise
     dimwise/*.py dimwise/*.pyi dimwise/*.typed)
foreach(file IN LISTS files)
  cmake_path(GET file PARENT_PATH folder)
  file(MAKE_DIRECTORY ${package}/${folder})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/dimwise/${file} ${package}/${file}
       SYMBOLIC COPY_ON_ERROR)
endforeach()
