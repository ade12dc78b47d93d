#include "jobs/market/served_market.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>

#include "hetra/io/http.hpp"
#include "support/names.hpp"

namespace hetra::jobs {
namespace {

// Deeper than any answer, and far from what would overflow the stack when the document is copied.
constexpr int kMostDepth = 16;

/// Discarded if it is no JSON.
Json parse_line(std::string_view body) {
  return Json::parse(
      body.substr(0, body.find('\n')),
      [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) { return depth < kMostDepth; },
      false);
}

std::string token() {
  const char* given = std::getenv("HETRA_TOKEN");
  std::string text = given != nullptr ? given : "";
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte < ' '; }))
    throw InvalidArgument("HETRA_TOKEN has a control character in it");
  return text;
}

}  // namespace

bool is_url(const std::string& market) {
  const std::string start = lower_case(market.substr(0, 8));
  return start.starts_with("http://") || start.starts_with("https://");
}

std::string ask(const std::string& url, const Call& call) {
  io::HttpRequest request{call.method,
                          url.substr(0, url.find_last_not_of('/') + 1).append(kRoutes) + call.route,
                          call.options.values};
  const std::string secret = token();
  if (!secret.empty()) request.headers["authorization"] = "Bearer " + secret;
  if (!call.model.empty()) {
    request.parts = {{"spec", call.spec}, {"model", call.model}};
  } else if (!call.spec.empty()) {
    request.headers["content-type"] = "application/json";
    request.body = call.spec;
  }
  io::HttpResponse response = io::send_request(request);
  if (response.status == 200) return std::move(response.body);
  const Json refusal = parse_line(response.body);
  if (!refusal.is_object() || !refusal.contains("error") || !refusal["error"].is_string())
    throw DataError(
        fmt::format("{} answered with the status {}, and not as a market does", url, response.status));
  const std::string problem = refusal["error"];
  if (response.status == 400) throw InvalidArgument(problem);
  throw DataError(
      fmt::format("{}: {}{}", url, problem, response.status == 401 ? "; put it in HETRA_TOKEN" : ""));
}

Json answer_in(std::string_view body, const std::string& url) {
  Json object = parse_line(body);
  if (!object.is_object()) throw DataError(url + " did not answer as a market does");
  return object;
}

Notes notes_in(const Json& object) {
  Notes notes;
  for (std::size_t k = 0; object.contains("notes") && k < object["notes"].size(); ++k) {
    // A later version may have kinds that this one lacks.
    notes.push_back(
        {kind_named(object.at("note_kinds").at(k).get<std::string>()).value_or(NoteKind::AssumedInputs),
         object["notes"][k]});
  }
  return notes;
}

Result result_from(const std::string& url, const Call& call) {
  const Json object = answer_in(ask(url, call), url);
  return {object, notes_in(object)};
}

}  // namespace hetra::jobs
