# Most of a short run goes on loading shared libraries, so the program links the C++ library and
# fmt statically where it can.
function(dimwise_start_quickly program)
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
