# One program, fuzz_<name>, for each target. The fuzz preset links libFuzzer. Any other build links
# a main that replays files, so that the sanitizers' build can run the seeds at little cost.

option(DIMWISE_LIBFUZZER "Link the fuzz targets with libFuzzer" OFF)

if(NOT DIMWISE_LIBFUZZER)
  add_library(dimwise_replay OBJECT EXCLUDE_FROM_ALL targets/replay.cpp)
  target_link_libraries(dimwise_replay PRIVATE dimwise_internal)
endif()

add_custom_target(fuzz_targets)
function(dimwise_fuzz_target name library)
  add_executable(fuzz_${name} EXCLUDE_FROM_ALL targets/${name}.cpp)
  set_target_properties(fuzz_${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  target_link_libraries(fuzz_${name} PRIVATE dimwise_internal ${library})
  if(DIMWISE_LIBFUZZER)
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(fuzz_${name} PRIVATE dimwise_replay)
  endif()
  add_dependencies(fuzz_targets fuzz_${name})
endfunction()

dimwise_fuzz_target(notation dimwise_symbolic)
dimwise_fuzz_target(model dimwise::model)
dimwise_fuzz_target(policy dimwise::model)
dimwise_fuzz_target(uses dimwise::model)

add_library(dimwise_model_mutator OBJECT EXCLUDE_FROM_ALL targets/model_mutator.cpp)
target_link_libraries(dimwise_model_mutator PRIVATE dimwise_internal)
if(DIMWISE_LIBFUZZER)
  target_compile_options(dimwise_model_mutator PRIVATE -fno-sanitize=all)
  target_link_libraries(fuzz_model PRIVATE dimwise_model_mutator)
  target_link_libraries(fuzz_uses PRIVATE dimwise_model_mutator)
endif()
