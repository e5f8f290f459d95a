// Reads the input as an ONNX model, and does one of the things that follow an analysis: vetting it,
// writing its report, or rewriting it. The input's length picks which.
#include <sstream>
#include <string>

#include "dimwise/model.hpp"
#include "target.hpp"

namespace dimwise::fuzz {
namespace {

const Policy& strict_policy() {
  static const Policy policy = parse_policy(R"(
    max_rank = 3
    max_elements = 1000
    max_memory = "1 MiB"
    max_nodes = 20
    allow_empty_tensors = false
    allow_constant_outputs = false
    allow_unsorted_nodes = false
    allow_other_operators = true
    finite_attributes = true
    scan_weights = true
    dtypes = ["float32", "integer"]
    [operators]
    Conv.attributes.strides = { min = 1, max = 2 }
    Conv.inputs.X.shape = "[1, c, h, w] where c % 4 == 0"
    Reshape.inputs.shape = { constant = true, min = -1 }
    Add.inputs.0.shape = "... n"
    Dropout.inputs.ratio = { min = 0, below = 1 }
  )");
  return policy;
}

void vet(const std::string& bytes) {
  const Analysis vetted = analyze_bytes(bytes, {.policy = strict_policy()});
  expect(vetted.policy_violations().empty() || !vetted.ok(), "a violation is a failure");
  std::ostringstream out;
  write_json(out, vetted);
}

void report(const Analysis& analysis) {
  std::ostringstream page;
  write_html(page, analysis, "model");
  std::ostringstream fragment;
  write_html_fragment(fragment, analysis);
  expect(fragment.view().find("<script") == std::string_view::npos, "names stay text");
}

void read_back(const Rewrite& rewrite, const std::string& original) {
  if (!rewrite.ok()) return;
  const std::string bytes = rewrite.bytes();
  expect(rewrite.summary().changed || bytes == original, "no change gives the same bytes");
  static_cast<void>(analyze_bytes(bytes));  // An Error here ends the process.
}

}  // namespace
}  // namespace dimwise::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace dimwise;
  const std::string bytes(fuzz::as_text(data, size));
  std::optional<Analysis> analysis;
  try {
    analysis = analyze_bytes(bytes);
  } catch (const Error&) {
    return 0;
  }
  switch (size % 4) {
    case 0: fuzz::vet(bytes); break;
    case 1: fuzz::report(*analysis); break;
    case 2: fuzz::read_back(annotate_bytes(bytes), bytes); break;
    default: fuzz::read_back(fold_bytes(bytes), bytes);
  }
  return 0;
}
