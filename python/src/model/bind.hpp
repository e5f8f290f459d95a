// The parts of dimwise._model.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>

#include "dimwise/model/options.hpp"

namespace dimwise::python {

void bind_guard(nanobind::module_& module);
void bind_rules(nanobind::module_& module);

// These hold no reference to `function`: its Python owner does, where the garbage collector sees
// it, and so an analysis can be copied and destroyed without the GIL.

std::function<void(RuleContext&)> rule_calling(nanobind::handle function);
std::function<void(const ScanProgress&)> progress_calling(nanobind::handle function);

}  // namespace dimwise::python
