# One Google Benchmark program, bench_<name>, for each bench/<name>.cpp.

find_package(benchmark 1.7 CONFIG QUIET)
if(NOT benchmark_FOUND)
  dimwise_fetch(benchmark
                OFF BENCHMARK_ENABLE_TESTING BENCHMARK_ENABLE_INSTALL BENCHMARK_ENABLE_WERROR)
endif()

add_custom_target(benchmarks)
dimwise_sources(bench_sources bench)
foreach(source IN LISTS bench_sources)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE dimwise_internal benchmark::benchmark_main)
  if(name STREQUAL "einops")
    target_link_libraries(bench_${name} PRIVATE dimwise::einops)
  else()
    target_link_libraries(bench_${name} PRIVATE dimwise::model)
  endif()
  add_dependencies(benchmarks bench_${name})
endforeach()
