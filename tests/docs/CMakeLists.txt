# The manual's C++ examples as one program. test_examples.py writes its source, builds and runs it.

set(source ${CMAKE_CURRENT_BINARY_DIR}/examples.cpp)
if(NOT EXISTS ${source})
  file(TOUCH ${source})
endif()
add_executable(docs_examples EXCLUDE_FROM_ALL ${source})
target_link_libraries(docs_examples PRIVATE dimwise::contract dimwise::einops dimwise::model)
target_compile_options(docs_examples PRIVATE ${dimwise_least_optimisation})
set_target_properties(docs_examples PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
