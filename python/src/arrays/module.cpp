#include "arrays/module.hpp"

#include "errors.hpp"

NB_MODULE(_arrays, module) {
  using namespace dimwise::python;
  // The package keeps a few objects for the life of the process.
  nb::set_leak_warnings(false);
  translate_errors();
  bind_contracts(module);
  bind_dlpack(module);
  bind_doubles(module);
  bind_einops(module);
  bind_programs(module);
}
