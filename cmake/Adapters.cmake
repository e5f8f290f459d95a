# One small program for each adapter whose library is installed. libtorch and ONNX Runtime are also
# looked for in the prefix that the environment variable DIMWISE_LIBRARIES names.

set(skipped_adapters "")

# dimwise_adapter_test(NAME HEADER "FOLDERS" [LIBRARY...]). It leaves what it found in
# DIMWISE_<NAME>_INCLUDE_DIR and DIMWISE_<LIBRARY>_LIBRARY.
function(dimwise_adapter_test name header folders)
  set(prefix $ENV{DIMWISE_LIBRARIES})
  if(NOT prefix OR NOT name MATCHES "torch|onnxruntime")
    set(prefix /usr)
  endif()
  find_path(DIMWISE_${name}_INCLUDE_DIR ${header} HINTS ${prefix}/include PATH_SUFFIXES ${folders})
  set(libraries "")
  foreach(library IN LISTS ARGN)
    find_library(DIMWISE_${library}_LIBRARY ${library} HINTS ${prefix}/lib)
    list(APPEND libraries ${DIMWISE_${library}_LIBRARY})
  endforeach()
  if(NOT DIMWISE_${name}_INCLUDE_DIR OR libraries MATCHES NOTFOUND)
    set(skipped_adapters "${skipped_adapters}skipped the ${name} adapter: its library was not found\n"
        PARENT_SCOPE)
    return()
  endif()
  add_executable(${name}_adapter tests/adapters/${name}.cpp)
  target_include_directories(${name}_adapter SYSTEM PRIVATE ${DIMWISE_${name}_INCLUDE_DIR})
  target_compile_options(${name}_adapter PRIVATE ${dimwise_warnings} ${dimwise_least_optimisation})
  target_link_libraries(${name}_adapter PRIVATE dimwise::contract ${libraries})
  if(name MATCHES "torch|onnxruntime")
    # These may need a newer libstdc++ than the compiler's. The loader finds it beside them.
    target_link_options(${name}_adapter PRIVATE LINKER:--allow-shlib-undefined)
  endif()
  add_test(NAME ${name}_adapter COMMAND ${name}_adapter)
endfunction()

dimwise_adapter_test(dlpack dlpack/dlpack.h "")
# These are slow to compile, and their libraries are not instrumented.
if(NOT DIMWISE_SANITIZE)
  dimwise_adapter_test(eigen Eigen/Core eigen3)
  dimwise_adapter_test(opencv opencv2/core/mat.hpp opencv4 opencv_core)
  dimwise_adapter_test(onnxruntime onnxruntime_cxx_api.h "onnxruntime;onnxruntime/core/session"
                       onnxruntime)
  dimwise_adapter_test(torch ATen/core/TensorBase.h "" torch_cpu c10)
  dimwise_adapter_test(torch_einops ATen/core/Tensor.h "" torch_cpu c10)
  if(TARGET torch_einops_adapter)
    target_link_libraries(torch_einops_adapter PRIVATE dimwise::einops)
    # Beside libtorch there may be a second libgomp, and CMake would warn. Either one serves.
    cmake_path(GET DIMWISE_torch_cpu_LIBRARY PARENT_PATH torch_folder)
    set_target_properties(torch_einops_adapter PROPERTIES SKIP_BUILD_RPATH ON)
    target_link_options(torch_einops_adapter PRIVATE LINKER:-rpath,${torch_folder})
  endif()
endif()
file(WRITE ${PROJECT_BINARY_DIR}/skipped-adapters.txt "${skipped_adapters}")
