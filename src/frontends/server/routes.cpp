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
    for (const Option& option : route.options.list()) operation["parameters"].push_back(parameter_of(option));
    operation["responses"]["default"] = {{"$ref", "#/components/responses/Refusal"}};
  }
  return description.dump(1) + "\n";
}

}  // namespace

std::span<const Route> routes() {
  using jobs::options_of;
  using Body = Route::Body;
  static const std::array all{
      Route{"GET", "learnwares", Right::Read, Body::None, &MarketHandlers::list,
            options_of<jobs::ListSettings>()},
      Route{"POST", "learnwares", Right::Write, Body::Upload, &MarketHandlers::add,
            options_of<UploadSettings>()},
      Route{"DELETE", "learnwares", Right::Write, Body::None, &MarketHandlers::remove,
            options_of<RemovalSettings>()},
      Route{"GET", "columns", Right::Read, Body::None, &MarketHandlers::columns,
            options_of<OutlineSettings>()},
      Route{"POST", "search", Right::Read, Body::Spec, &MarketHandlers::search, options_of<QuerySettings>()},
      Route{"POST", "match", Right::Read, Body::Spec, &MarketHandlers::match, options_of<QuerySettings>()},
      Route{"POST", "bundle", Right::Read, Body::Spec, &MarketHandlers::bundle, options_of<QuerySettings>()}};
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
