// An analysis as bytes: what was kept of the model's files, and what only its weights could tell.
#include <nlohmann/json.hpp>
#include <utility>

#include "analysis/state.hpp"
#include "onnx/reader.hpp"

namespace dimwise {
namespace {

using Json = nlohmann::json;

constexpr int format_version = 1;

// Names need not be UTF-8, so no text is stored as a string.
Json binary(std::string_view bytes) { return Json::binary({bytes.begin(), bytes.end()}); }

std::string_view view_of(const Json& stored) {
  const Json::binary_t& bytes = stored.get_binary();
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

std::string text_of(const Json& stored) { return std::string(view_of(stored)); }

[[noreturn]] void refuse() {
  throw Error("bad-snapshot",
              "the snapshot is damaged, or comes from a later dimwise: analyse the model again");
}

Json encode(const onnx::Contents& contents) {
  Json stretches = Json::array();
  for (const auto& [offset, bytes] : contents.image.stretches()) {
    stretches.push_back({offset, binary(bytes)});
  }
  Json files = Json::array();
  for (const auto& [location, file] : contents.data_files) {
    Json constants = Json::array();
    for (const auto& [range, bytes] : file.constants) {
      constants.push_back({range.first, binary(bytes)});
    }
    files.push_back({{"location", binary(location)},
                     {"state", file.state},
                     {"size", file.version.size},
                     {"outside", file.is_outside},
                     {"constants", std::move(constants)}});
  }
  return {{"size", contents.image.bytes().size()},
          {"stretches", std::move(stretches)},
          {"directory", binary(contents.directory)},
          {"files", std::move(files)}};
}

onnx::Contents decode_contents(const Json& stored) {
  const auto size = stored.at("size").get<std::size_t>();
  if (std::cmp_greater(size, std::int64_t{1} << 46)) refuse();
  onnx::Image::Stretches stretches;
  std::size_t done = 0;
  for (const Json& stretch : stored.at("stretches")) {
    const auto offset = stretch.at(0).get<std::size_t>();
    const std::string_view bytes = view_of(stretch.at(1));
    if (offset < done || offset > size || bytes.size() > size - offset) refuse();
    stretches.emplace(offset, bytes);
    done = offset + bytes.size();
  }
  onnx::Contents contents{.image = {size, stretches}, .directory = text_of(stored.at("directory"))};
  for (const Json& one : stored.at("files")) {
    onnx::DataFile& file = contents.data_files[text_of(one.at("location"))];
    one.at("state").get_to(file.state);
    one.at("size").get_to(file.version.size);
    file.is_outside = one.value("outside", false);
    for (const Json& constant : one.at("constants")) {
      const std::string_view bytes = view_of(constant.at(1));
      file.constants[{constant.at(0).get<std::int64_t>(), std::ssize(bytes)}] = bytes;
    }
  }
  return contents;
}

Json encode(const PolicyViolation& violation) {
  Json sizes = Json::array();
  for (const auto& [name, size] : violation.sizes) sizes.push_back({binary(name), size});
  return {{"key", binary(violation.key)},
          {"node", binary(violation.node.name)},
          {"op", binary(violation.node.op)},
          {"value", binary(violation.value)},
          {"message", binary(violation.message)},
          {"remedy", binary(violation.remedy)},
          {"sizes", std::move(sizes)},
          {"is_unproved", violation.is_unproved}};
}

PolicyViolation decode_violation(const Json& stored) {
  PolicyViolation violation{.key = text_of(stored.at("key")),
                            .node = {text_of(stored.at("node")), text_of(stored.at("op"))},
                            .value = text_of(stored.at("value")),
                            .message = text_of(stored.at("message")),
                            .remedy = text_of(stored.at("remedy")),
                            .is_unproved = stored.at("is_unproved").get<bool>()};
  for (const Json& size : stored.at("sizes"))
    size.at(1).get_to(violation.sizes[text_of(size.at(0))]);
  return violation;
}

std::pair<onnx::Contents, std::vector<PolicyViolation>> decode(std::string_view snapshot) {
  try {
    const Json stored = Json::from_msgpack(snapshot);
    if (stored.at("version") != format_version) refuse();
    std::vector<PolicyViolation> violations;
    for (const Json& one : stored.at("violations")) violations.push_back(decode_violation(one));
    return {decode_contents(stored.at("model")), std::move(violations)};
  } catch (const Json::exception&) {
    refuse();
  }
}

}  // namespace

std::string Analysis::snapshot() const {
  const onnx::Contents* const contents = state_->contents();
  if (contents == nullptr) {
    throw Error("usage", "an analysis of a GraphBuilder has no snapshot: build the graph again");
  }
  Json stored{{"version", format_version}, {"violations", Json::array()}};
  stored["model"] = encode(*contents);
  for (const PolicyViolation& one : policy_violations())
    stored["violations"].push_back(encode(one));
  std::string bytes;
  Json::to_msgpack(stored, bytes);
  return bytes;
}

Analysis analyze_snapshot(std::string_view snapshot, const AnalysisOptions& options) {
  auto [contents, violations] = decode(snapshot);
  onnx::ModelFile read = onnx::read_again(std::move(contents));
  return analysis::State::analyze(std::move(read.model), options, std::move(read.contents),
                                  std::move(violations));
}

}  // namespace dimwise
