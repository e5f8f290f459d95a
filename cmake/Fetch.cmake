# A library is taken from a parent project or from the system, and otherwise fetched with these.

include(FetchContent)
include(${CMAKE_CURRENT_LIST_DIR}/Releases.cmake)

# dimwise_fetch(NAME [SOURCE_SUBDIR folder] [OFF option...]) adds a library's release to the build.
# It is static, so that nothing of ours depends on the build folder.
function(dimwise_fetch name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" OFF)
  list(POP_FRONT dimwise_release_${name} repository tag hash)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  foreach(option IN LISTS arg_OFF
                 ITEMS BUILD_SHARED_LIBS BUILD_TESTING CMAKE_COMPILE_WARNING_AS_ERROR)
    set(${option} OFF)
  endforeach()
  # Otherwise an older project overrides these variables, in the cache that a parent project shares.
  foreach(policy CMP0077 CMP0102 CMP0126)
    set(CMAKE_POLICY_DEFAULT_${policy} NEW)
  endforeach()

  message(STATUS "dimwise: ${name} is not installed, so ${repository} ${tag} is fetched")
  FetchContent_Declare(${name} SYSTEM ${arg_UNPARSED_ARGUMENTS}
    URL https://github.com/${repository}/archive/refs/tags/${tag}.tar.gz URL_HASH SHA256=${hash})
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR folder)
  set(${name}_SOURCE_DIR ${folder} PARENT_SCOPE)
  if(SKBUILD)
    file(GLOB licences ${folder}/LICENSE*)
    install(FILES ${licences} COMPONENT wheel
            DESTINATION ${SKBUILD_METADATA_DIR}/licenses/third-party/${name})
  endif()
  if(NOT "SOURCE_SUBDIR" IN_LIST ARGN)
    set_property(DIRECTORY ${folder} PROPERTY EXCLUDE_FROM_ALL ON)
  endif()
endfunction()

# Links one of our libraries to a compiled dependency. Users of an installed package cannot find one
# that is built along with ours, so its code goes into our library. Any other is added to
# dimwise_installed_needs, for the package to find again.
function(dimwise_link_dependency library dependency)
  target_link_libraries(${library} PRIVATE $<BUILD_INTERFACE:${dependency}>)
  get_target_property(is_imported ${dependency} IMPORTED)
  if(is_imported)
    target_link_libraries(${library} PRIVATE $<INSTALL_INTERFACE:${dependency}>)
    set(dimwise_installed_needs ${dimwise_installed_needs} ${dependency} PARENT_SCOPE)
  elseif(DIMWISE_INSTALL)
    target_sources(${library} PRIVATE $<TARGET_OBJECTS:${dependency}>)
  endif()
endfunction()

# Makes dimwise_<name>, for a library of which we use only the headers: the package's own target if
# there is one, and otherwise a release's files. SOURCE_SUBDIR skips the release's own build.
#
# dimwise_headers(NAME {TARGET target | HEADER path})
function(dimwise_headers name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "TARGET;HEADER" "")
  add_library(dimwise_${name} INTERFACE)
  if(TARGET "${arg_TARGET}")
    target_link_libraries(dimwise_${name} INTERFACE ${arg_TARGET})
    return()
  endif()
  if(arg_HEADER)
    find_path(DIMWISE_${name}_INCLUDE_DIR ${arg_HEADER})
  endif()
  set(folder ${DIMWISE_${name}_INCLUDE_DIR})
  if(NOT folder)
    dimwise_fetch(${name} SOURCE_SUBDIR include)
    set(folder ${${name}_SOURCE_DIR}/include ${${name}_SOURCE_DIR})
  endif()
  target_include_directories(dimwise_${name} SYSTEM INTERFACE ${folder})
endfunction()
