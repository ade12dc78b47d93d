// The client's side of a served market. docs/how-to/serve.md has the routes.
#pragma once

#include <map>
#include <nlohmann/json_fwd.hpp>

#include "jobs/options/options.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

constexpr std::string_view kRoutes = "/api/v1/";

bool is_url(const std::string& market);

struct Call {
  std::string method, route;
  Given options;
  std::string spec;
  std::string model;  ///< with one, the body is a form of both
};

/// The body of the server's answer, with the token of HETRA_TOKEN. Its refusal is thrown as the error that it
/// was there.
std::string ask(const std::string& url, const Call& call);

/// The first line of such a body.
Json answer_in(std::string_view body, const std::string& url);

/// What `add_notes` wrote; none if it did not.
Notes notes_in(const Json& object);

/// Of a call whose answer is one line of JSON.
Result result_from(const std::string& url, const Call& call);

}  // namespace hetra::jobs
