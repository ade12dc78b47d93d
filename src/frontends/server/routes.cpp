#include "frontends/server/routes.hpp"

#include <array>
#include <nlohmann/json.hpp>

#include "embedded_files.hpp"
#include "support/names.hpp"

namespace hetra::server {
namespace {

using jobs::Json;
using jobs::Option;

Json parameter_of(const Option& option) {
  using enum Option::Type;
  Json schema{{"type", option.type == Flag      ? "boolean"
                       : option.type == Integer ? "integer"
                       : option.type == Number  ? "number"
                                                : "string"}};
  if (option.type == Word) schema["enum"] = option.words;
  if (option.type == Texts || option.type == Columns || option.type == Weights || option.type == Pairs)
    schema = {{"type", "array"}, {"items", schema}};
  return {{"name", option.name},
          {"in", "query"},
          {"required", option.is_required},
          {"schema", schema},
          {"description", option.type == Pairs ? option.help + ", as " + option.form : option.help}};
}

/// The file has the bodies and responses. The parameters are the jobs' own options.
std::string open_api() {
  Json description = Json::parse(kOpenApi);
  description["info"]["version"] = version();
  for (const Route& route : routes()) {
    Json& operation = description["paths"]
                          .at(std::string(jobs::kRoutes).append(route.name))
                          .at(lower_case(std::string(route.method)));
    operation["parameters"] = Json::array();
    if (!route.role) operation["security"] = Json::array();
    if (const io::Role role = route.role.value_or(io::Role::Reader); role > io::Role::Reader) {
      operation["security"] = Json::parse(R"([{"token": []}])");
      operation["description"] = "It needs the role " + std::string(io::name_of(role));
    }
    for (const Option& option : route.options.list()) operation["parameters"].push_back(parameter_of(option));
    operation["responses"]["default"] = {{"$ref", "#/components/responses/Refusal"}};
  }
  return description.dump(1) + "\n";
}

}  // namespace

std::span<const Route> routes() {
  using jobs::options_of;
  using enum Route::Body;
  using enum io::Role;
  using Handlers = MarketHandlers;
  const jobs::Options& none = options_of<jobs::NoSettings>();
  static const std::array all{
      Route{"GET", "health", std::nullopt, None, &Handlers::health, none},
      Route{"GET", "whoami", Reader, None, &Handlers::whoami, none},
      Route{"GET", "learnwares", Reader, None, &Handlers::list, options_of<jobs::ListSettings>()},
      Route{"POST", "learnwares", Writer, Upload, &Handlers::add, options_of<UploadSettings>()},
      Route{"DELETE", "learnwares", Writer, None, &Handlers::remove, options_of<NameSettings>()},
      Route{"GET", "history", Reader, None, &Handlers::history, options_of<NameSettings>()},
      Route{"GET", "columns", Reader, None, &Handlers::columns, options_of<OutlineSettings>()},
      Route{"POST", "search", Reader, Spec, &Handlers::search, options_of<QuerySettings>()},
      Route{"POST", "match", Reader, Spec, &Handlers::match, options_of<QuerySettings>()},
      Route{"POST", "bundle", Reader, Spec, &Handlers::bundle, options_of<QuerySettings>()},
      Route{"GET", "log", Admin, None, &Handlers::log, options_of<jobs::LogSettings>()},
      Route{"GET", "tokens", Admin, None, &Handlers::tokens, none},
      Route{"POST", "tokens", Admin, None, &Handlers::add_token, options_of<NewTokenSettings>()},
      Route{"DELETE", "tokens", Admin, None, &Handlers::revoke_token, options_of<NameSettings>()}};
  return all;
}

std::optional<io::HttpResponse> fixed_document(std::string_view path) {
  if (path == "/") return io::HttpResponse{200, "text/html; charset=utf-8", kPage};
  if (path == "/page.css") return io::HttpResponse{200, "text/css; charset=utf-8", kStyle};
  if (path == "/page.js") return io::HttpResponse{200, "text/javascript; charset=utf-8", kScript};
  if (path == "/picture.js") return io::HttpResponse{200, "text/javascript; charset=utf-8", kPicture};
  if (path == "/openapi.json") return io::HttpResponse{200, "application/json", open_api()};
  return std::nullopt;
}

}  // namespace hetra::server
