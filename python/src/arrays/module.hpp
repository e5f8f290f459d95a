// The parts of dimwise._arrays.
#pragma once

#include <nanobind/nanobind.h>

namespace dimwise::python {

void bind_contracts(nanobind::module_& module);
void bind_dlpack(nanobind::module_& module);
void bind_doubles(nanobind::module_& module);
void bind_einops(nanobind::module_& module);
void bind_programs(nanobind::module_& module);

}  // namespace dimwise::python
