# The dimwise program.

# Most of a short run goes on loading shared libraries, so the program links the C++ library and
# fmt statically where it can.
function(dimwise_start_quickly program)
  if(NOT LINUX)
    return()
  endif()
  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc;LINKER:--as-needed,--gc-sections"
                    DIMWISE_HAVE_STATIC_RUNTIME)
  if(DIMWISE_SANITIZE OR NOT DIMWISE_HAVE_STATIC_RUNTIME)
    return()
  endif()
  get_target_property(fmt_type fmt::fmt TYPE)
  if(fmt_type STREQUAL "SHARED_LIBRARY")
    if(NOT fmt_VERSION_MAJOR EQUAL 9)
      return()
    endif()
    target_sources(${program} PRIVATE ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/static_fmt.cpp)
  endif()
  target_link_options(${program} PRIVATE
    -static-libstdc++ -static-libgcc LINKER:--as-needed,--gc-sections)
endfunction()

if(NOT TARGET CLI11::CLI11)
  find_package(CLI11 2.1 CONFIG QUIET)
endif()
dimwise_headers(cli11 TARGET CLI11::CLI11)

dimwise_sources(cli_sources cli)
add_executable(dimwise ${cli_sources})
dimwise_compile_by_part(dimwise)
target_compile_definitions(dimwise PRIVATE DIMWISE_VERSION="${PROJECT_VERSION}")
target_link_libraries(dimwise PRIVATE dimwise::model dimwise_internal dimwise_cli11)
dimwise_start_quickly(dimwise)

# A large model fills some dozens of megabytes once. Taking them a small page at a time is a fifth of
# the run, and jemalloc can ask for huge ones: see cli/main.cpp.
find_library(DIMWISE_JEMALLOC libjemalloc_pic.a)
if(DIMWISE_JEMALLOC AND LINUX AND NOT DIMWISE_SANITIZE)
  target_link_libraries(dimwise PRIVATE ${DIMWISE_JEMALLOC} ${CMAKE_DL_LIBS} pthread)
endif()
