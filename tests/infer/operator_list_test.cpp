// The rule table against the schemas, and against its list in the documentation.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <fstream>
#include <map>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "infer/operators.hpp"
#include "infer/schema_tables.hpp"

namespace dimwise::infer {
namespace {

constexpr const char* page_path = "docs/operators.md";
constexpr std::string_view marker = "<!-- The rest is generated. -->\n";

std::string paragraph(const std::vector<std::string>& words) {
  constexpr std::size_t width = 100;
  std::string text;
  std::string line;
  for (const std::string& word : words) {
    if (line.size() + word.size() + 2 > width) text += std::exchange(line, "") + '\n';
    line += (line.empty() ? "" : " ") + word + (&word == &words.back() ? "" : ",");
  }
  return text + line + '\n';
}

std::string generated_lists() {
  std::map<std::string_view, std::vector<std::string>> by_domain;
  for (const OperatorRecord& entry : OperatorTable::built_in().records()) {
    by_domain[entry.domain].emplace_back(entry.name);
  }
  std::string text;
  for (const auto& [name, operators] : by_domain) {
    text += fmt::format("\n### {}\n\n", name.empty() ? "ai.onnx" : name);
    if (const Domain* known = find_domain(name); known != nullptr && known->newest_opset > 1) {
      text +=
          fmt::format("{} operators, through opset {}.\n\n", operators.size(), known->newest_opset);
    }
    text += paragraph(operators);
  }
  return text;
}

TEST(OperatorList, IsCurrent) {
  std::ostringstream read;
  read << std::ifstream(page_path).rdbuf();
  const std::string page = read.str();
  const std::size_t head = page.find(marker);
  ASSERT_NE(head, std::string::npos) << "run this test from the root of the repository";

  const std::string current = page.substr(0, head + marker.size()) + generated_lists();
  if (std::getenv("DIMWISE_UPDATE_DOCS") != nullptr)
    std::ofstream(page_path, std::ios::binary) << current;
  EXPECT_EQ(page, current) << page_path << " was stale; DIMWISE_UPDATE_DOCS=1 rewrites it";
}

/// ONNX Runtime adds operators of its own to the default domain.
bool is_standard(const Schema& schema) {
  constexpr std::array<std::string_view, 11> additions{"Affine",
                                                       "Crop",
                                                       "DynamicSlice",
                                                       "GRUUnit",
                                                       "GivenTensorFill",
                                                       "ImageScaler",
                                                       "MemcpyFromHost",
                                                       "MemcpyToHost",
                                                       "ParametricSoftplus",
                                                       "Scale",
                                                       "ScaledTanh"};
  const std::string_view name = schema.name.view();
  if (name.ends_with("_TRT") || std::ranges::find(additions, name) != additions.end()) return false;
  return schema.domain().name.is(domain::onnx) || schema.domain().name.is(domain::ml);
}

TEST(OperatorList, HasEveryStandardOperator) {
  for (const Schema& schema : all_schemas()) {
    const std::string_view owner = schema.domain().name.view();
    if (!is_standard(schema)) continue;
    EXPECT_NE(OperatorTable::built_in().find(owner, schema.name.view()), nullptr)
        << schema.name.view();
  }
}

TEST(OperatorList, HasNoOperatorTwiceOrMisspelt) {
  const OperatorRecord* previous = nullptr;
  for (const OperatorRecord& entry : OperatorTable::built_in().records()) {
    EXPECT_FALSE(previous != nullptr && previous->domain == entry.domain &&
                 previous->name == entry.name)
        << entry.name;
    EXPECT_TRUE(find_domain(entry.domain) == nullptr ||
                !versions_of(entry.domain, entry.name).empty())
        << entry.domain << ' ' << entry.name;
    previous = &entry;
  }
}

}  // namespace
}  // namespace dimwise::infer
