// The module's one function. A request is JSON, and names what to do in "call". The reply is text,
// after a "+", or after a "-" the JSON of a failure.
#include <deque>
#include <map>
#include <new>
#include <sstream>
#include <string>

#include "dimwise/model/diff.hpp"
#include "dimwise/model/guard.hpp"
#include "dimwise/model/render.hpp"
#include "options.hpp"

namespace dimwise::js {
namespace {

/// What JavaScript holds by a number, until it says to drop it.
struct Kept {
  std::map<int, Analysis> analyses;
  std::map<int, Guard> guards;
  int latest = 0;
};

Kept kept;

std::string text_at(const Json& request, const char* key) {
  return request.at(key).get<std::string>();
}

template <class Item>
const Item& item_of(const std::map<int, Item>& items, const Json& id) {
  const auto found = items.find(id.get<int>());
  if (found == items.end()) throw Error("usage", "this object has been disposed of");
  return found->second;
}

const Analysis& analysis_at(const Json& request, const char* key = "id") {
  return item_of(kept.analyses, request.at(key));
}

void put(std::ostream& out, const Json& json) {
  out << json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

Json json_of(const Nearest& nearest) {
  Json json = Json::object();
  if (!nearest.below.empty()) json["below"] = nearest.below;
  if (!nearest.above.empty()) json["above"] = nearest.above;
  if (nearest.needs_both) json["needs_both"] = true;
  return json;
}

void keep(std::ostream& out, Analysis analysis) {
  put(out, {{"id", ++kept.latest}, {"ok", analysis.ok()}});
  kept.analyses.emplace(kept.latest, std::move(analysis));
}

RenderOptions style_of(const Json& request) {
  return {.listing = request.value("allValues", false) ? Listing::all_values : Listing::signature};
}

void write_check(std::ostream& out, const Analysis& analysis, const RenderOptions& style) {
  if (analysis.ok() || style.listing == Listing::all_values) write_text(out, analysis, style);
  write_text(out, analysis.as_meant().diagnostics(), style);
}

/// A page shows names with their odd bytes escaped, and asks for them so.
Explanation explanation_of(const Analysis& analysis, const std::string& name) {
  if (name.find('\\') != std::string::npos && !analysis.find_value(name)) {
    for (const ValueInfo& value : analysis.values()) {
      if (printable(value.name) == name) return analysis.explain(value.name);
    }
  }
  return analysis.explain(name);
}

void answer(std::ostream& out, std::string_view call, const Analysis& analysis,
            const Json& request) {
  const auto sizes = [&] { return sizes_of(request.at("sizes")); };
  const auto explanation = [&] { return explanation_of(analysis, text_at(request, "name")); };
  if (call == "with")
    return keep(out, analysis.with(options_for("analyze", request.at("options")).analysis));
  if (call == "asMeant") return keep(out, analysis.as_meant());
  if (call == "json") return write_json(out, analysis, style_of(request));
  if (call == "text") return write_check(out, analysis, style_of(request));
  if (call == "html") return write_html(out, analysis, text_at(request, "title"));
  if (call == "explain") return write_json(out, analysis, explanation());
  if (call == "explainText") return write_text(out, explanation());
  if (call == "nearest") return put(out, json_of(analysis.nearest(sizes())));
  if (call == "suggestion") return put(out, json_of(analysis.suggestion(sizes())));
  if (call == "diff") return write_json(out, diff(analysis, analysis_at(request, "other")));
  if (call == "runs") {
    const Answer runs = analysis.runs(sizes());
    return put(out, runs == Answer::unknown ? Json() : Json(runs == Answer::yes));
  }
  throw Error("usage", "there is no such call");
}

void rewrite(std::ostream& out, std::string_view function, const Json& request) {
  Options given = options_for(function, request.at("options"));
  // The weights then stream to JavaScript, and never lie in this module's memory.
  given.rewrite.output = "-";
  const std::string path = text_at(request, "path");
  if (function == "free")
    return write_json(out, free(path, given.free, given.analysis, given.rewrite));
  const auto make = function == "annotate" ? annotate : function == "fix" ? fix : fold;
  write_json(out, make(path, given.analysis, given.rewrite));
}

void make_guard(std::ostream& out, const Json& request) {
  const Analysis& analysis = analysis_at(request);
  const Guard guard(analysis, {request.at("enforceNames"), request.at("refuseCautions")});
  Json read = Json::array();
  for (const ValueInfo& input : analysis.inputs()) {
    if (input.kind == ValueKind::tensor && guard.reads_data(input.name)) read.push_back(input.name);
  }
  Json outputs = Json::array();
  for (const ValueInfo& output : analysis.outputs()) outputs.push_back(output.name);
  kept.guards.emplace(++kept.latest, guard);
  put(out, {{"id", kept.latest}, {"read", read}, {"outputs", outputs}});
}

void check_feeds(std::ostream& out, const Json& request) {
  const Guard& guard = item_of(kept.guards, request.at("id"));
  std::deque<std::vector<std::int64_t>> shapes;
  std::vector<TensorRef> tensors;
  for (const Json& feed : request.at("feeds")) {
    TensorRef& tensor = tensors.emplace_back();
    tensor.name = feed.at("name").get_ref<const std::string&>();
    tensor.dtype = dtype_from_name(text_at(feed, "type")).value_or(DType::unknown);
    tensor.shape = shapes.emplace_back(feed.at("dims").get<std::vector<std::int64_t>>());
    if (!feed.contains("address") || dtype_bits(tensor.dtype) < 8) continue;
    // NOLINTNEXTLINE(performance-no-int-to-ptr): JavaScript has put the elements there.
    tensor.data = reinterpret_cast<const void*>(feed.at("address").get<std::uintptr_t>());
    tensor.length = feed.at("bytes").get<std::size_t>() / (dtype_bits(tensor.dtype) / 8);
  }
  Bindings bindings;
  if (const auto error = guard.check_inputs(tensors, bindings)) {
    Json fault{
        {"code", error->code()}, {"message", error->what()}, {"tensor", error->violation().tensor}};
    if (const Nearest nearest = error->nearest(); !nearest.empty())
      fault["nearest"] = json_of(nearest);
    return put(out, {{"fault", fault}});
  }
  Json outputs = Json::array();
  for (const Json& name : request.at("outputs")) {
    const std::optional<Dims> shape = guard.output_shape(name.get<std::string>(), bindings);
    outputs.push_back(shape ? Json(std::vector(shape->begin(), shape->end())) : Json());
  }
  put(out, {{"shapes", outputs}});
}

void serve(std::ostream& out, const Json& request) {
  const std::string call = text_at(request, "call");
  if (call == "analyze") {
    keep(out, analyze(text_at(request, "path"), options_for(call, request.at("options")).analysis));
  } else if (call == "annotate" || call == "fix" || call == "fold" || call == "free") {
    rewrite(out, call, request);
  } else if (call == "guard") {
    make_guard(out, request);
  } else if (call == "check") {
    check_feeds(out, request);
  } else if (call == "drop") {
    kept.analyses.erase(request.at("id").get<int>());
    kept.guards.erase(request.at("id").get<int>());
  } else {
    answer(out, call, analysis_at(request), request);
  }
}

std::string reply_to(const char* request) {
  Diagnostic failure;
  try {
    std::ostringstream out;
    out.exceptions(std::ios::badbit);
    out << '+';
    serve(out, Json::parse(request));
    return std::move(out).str();
  } catch (const Error& error) {
    failure = {.code = error.code(), .message = error.what()};
  } catch (const std::bad_alloc&) {
    failure = {.code = "out-of-memory", .message = "out of memory"};
  } catch (const Json::exception& error) {
    failure = {.code = "invalid-option", .message = error.what()};
  } catch (const std::exception& error) {
    failure = {.code = "internal-error", .message = std::string("internal error: ") + error.what()};
  }
  std::ostringstream out;
  out << '-';
  write_json(out, {&failure, 1});
  return std::move(out).str();
}

}  // namespace
}  // namespace dimwise::js

/// The reply lasts until the next call.
extern "C" const char* dimwise_call(const char* request) {
  static std::string reply;
  reply = dimwise::js::reply_to(request);
  return reply.c_str();
}
