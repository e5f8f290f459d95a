// Symbolic shapes and accepted input sizes of ONNX models.
//
//     auto analysis = dimwise::analyze("model.onnx");
//     for (const auto& condition : analysis.conditions()) std::cout << condition.holds << '\n';
#pragma once

// IWYU pragma: begin_exports
#include "dimwise/graph_builder.hpp"
#include "dimwise/model/analysis.hpp"
#include "dimwise/model/config.hpp"
#include "dimwise/model/diff.hpp"
#include "dimwise/model/guard.hpp"
#include "dimwise/model/header.hpp"
#include "dimwise/model/options.hpp"
#include "dimwise/model/policy.hpp"
#include "dimwise/model/render.hpp"
#include "dimwise/model/results.hpp"
#include "dimwise/model/rewrite.hpp"
#include "dimwise/model/rule.hpp"
#include "dimwise/shape_program.hpp"
// IWYU pragma: end_exports
