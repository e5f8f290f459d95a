# One Google Benchmark program, bench_<name>, for each bench/<name>.cpp.

add_custom_target(benchmarks)
dimwise_sources(bench_sources bench)
foreach(source IN LISTS bench_sources)
  cmake_path(GET source STEM name)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(bench_${name} PRIVATE
    dimwise::model dimwise_internal benchmark::benchmark_main)
  add_dependencies(benchmarks bench_${name})
endforeach()
