# One GoogleTest program, <part>_tests, for each folder tests/<part>/ that holds C++.

file(GLOB test_folders CONFIGURE_DEPENDS LIST_DIRECTORIES true tests/*)
foreach(folder IN LISTS test_folders)
  dimwise_sources(sources ${folder})
  if(NOT sources OR folder MATCHES "/adapters$")
    continue()
  endif()
  cmake_path(GET folder FILENAME part)
  add_executable(${part}_tests ${sources})
  target_include_directories(${part}_tests PRIVATE tests)
  target_link_libraries(${part}_tests PRIVATE dimwise_internal GTest::gtest_main)
  if(part STREQUAL "symbolic")
    target_link_libraries(${part}_tests PRIVATE dimwise_symbolic)
  elseif(part STREQUAL "kernels")
    target_link_libraries(${part}_tests PRIVATE dimwise_kernels hwy::hwy)
  elseif(NOT part MATCHES "^(core|notation|contract)$")
    target_link_libraries(${part}_tests PRIVATE dimwise::model)
  endif()
  # Optimising a test takes longer than it saves, except for the algebra's random formulas.
  if(NOT part STREQUAL "symbolic")
    target_compile_options(${part}_tests PRIVATE $<$<CONFIG:Release>:-O0>)
  endif()
  add_test(NAME ${part} COMMAND ${part}_tests --gtest_brief=1
           WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endforeach()

include(cmake/Adapters.cmake)
