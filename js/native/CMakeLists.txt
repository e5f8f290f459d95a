# dimwise.wasm: the model library behind one function. It has no generated JavaScript; ../lib gives
# it all that it imports.

dimwise_sources(sources .)
add_executable(dimwise_wasm ${sources})
target_link_libraries(dimwise_wasm PRIVATE dimwise::model dimwise_internal)
set_target_properties(dimwise_wasm PROPERTIES OUTPUT_NAME dimwise SUFFIX .wasm
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_options(dimwise_wasm PRIVATE --no-entry -sSTANDALONE_WASM
  -sEXPORTED_FUNCTIONS=_dimwise_call,_malloc,_free -sERROR_ON_UNDEFINED_SYMBOLS=0
  -sWARN_ON_UNDEFINED_SYMBOLS=0 -sALLOW_MEMORY_GROWTH -sMAXIMUM_MEMORY=4GB
  # With the stack at the bottom, an overflow traps and spoils no data.
  -sSTACK_SIZE=8MB LINKER:--stack-first)
