#include "frontends/server/market_handlers.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "frontends/server/access.hpp"
#include "frontends/server/limits.hpp"
#include "hetra/io/spec_file.hpp"
#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"

namespace hetra::server {
namespace {

using jobs::Json;

// Each means that a learnware of the match was removed in the moment before its bundle was made.
constexpr int kMostAttempts = 5;

template <class Settings>
Settings settings_of(const io::HttpRequest& request) {
  return jobs::read_settings<Settings>({request.query, false});
}

io::HttpResponse as_json(const std::string& text) { return {200, "application/json", text + "\n"}; }

void declare_labelled(jobs::Options& options, bool& has_labels) {
  options.add("labelled", has_labels, "The user has labelled rows, so the target may be a name of their own");
}

/// For a picture: each match's points in the columns that it shares with the user, and in the user's units.
void add_points(Json& object, const jobs::Matching& matching, const learnware::Spec& user_spec) {
  Json& list = object[object["learnwares"].empty() ? "nearest" : "learnwares"];
  for (std::size_t m = 0; m < list.size(); ++m) {
    const learnware::Spec spec =
        io::in_units((*matching.learnwares)[matching.found.matches[m].learnware].spec, matching.units);
    const auto places = match_columns(user_spec.columns, spec.columns);
    std::vector<std::string> shared;
    list[m]["points"] = Json::object();
    for (std::size_t j = 0; j < places.size(); ++j) {
      if (places[j] < 0) continue;
      Json& values = list[m]["points"][shared.emplace_back(user_spec.columns[j])];
      for (Index i = 0; i < spec.points.rows(); ++i) values.push_back(spec.points(i, places[j]));
    }
    list[m]["shared_columns"] = source_columns(shared, user_spec.categories);
  }
  object["points"] = Json::object();
  for (Index j = 0; j < std::ssize(user_spec.columns); ++j) {
    for (Index i = 0; i < user_spec.points.rows(); ++i)
      object["points"][user_spec.columns[j]].push_back(user_spec.points(i, j));
  }
}

bool has_bundle(const jobs::Matching& matching) {
  return !matching.found.matches.empty() && (matching.found.match || matching.force);
}

}  // namespace

void UploadSettings::declare(jobs::Options& options) {
  AddSettings::declare(options);
  jobs::Words<std::string> formats;
  for (const char* each : {"hetra-svm", "hetra-forest", "onnx", "libsvm", "xgboost", "lightgbm"})
    formats[each] = each;
  options.add("format", format, formats, "The model's format, which the confined process checks")
      .is_required = true;
}

void NameSettings::declare(jobs::Options& options) {
  options.add("name", name, "The name of the learnware or the site").is_required = true;
}

void NewTokenSettings::declare(jobs::Options& options) {
  site.declare(options);
  token.declare(options);
}

void OutlineSettings::declare(jobs::Options& options) {
  among.declare(options);
  options.add("target", target, "Only the learnwares that predict this");
  declare_labelled(options, has_labels);
}

void QuerySettings::declare(jobs::Options& options) {
  search.declare(options);
  declare_labelled(options, has_labels);
  options.add("points", wants_points,
              "Add the points of the specification and of the learnwares, for a picture");
}

void QuerySettings::validate() const {
  search.validate();
  const auto limit = [](const char* option, Index value, Index most) {
    if (value > most) throw InvalidArgument(fmt::format("on a server {} is at most {}", spelt(option), most));
  };
  limit("shortlist", search.matching.search.shortlist, kMostShortlist);
  limit("sweeps", search.matching.subspace.sweeps, kMostSweeps);
  limit("dimension", search.matching.subspace.dimension, kMostDimension);
}

std::string without_path(std::string text, const std::string& path) {
  for (std::size_t at = 0; (at = text.find(path, at)) != std::string::npos;)
    text.replace(at, path.size(), "the market");
  return text;
}

std::shared_ptr<jobs::Market> MarketHandlers::market() const {
  return std::make_shared<jobs::Market>(watched_.path(), moment_->learnwares, terms_.site);
}

learnware::Spec MarketHandlers::spec_in(std::string_view bytes) const {
  if (bytes.size() > kMostSpecBytes)
    throw DataError(fmt::format("a specification may have at most {} MiB", kMostSpecBytes >> 20));
  learnware::Spec spec = io::spec_from_bytes(bytes, "the upload");
  if (spec.points.rows() > kMostPoints)
    throw DataError(fmt::format("a server takes specifications of at most {} points", kMostPoints));
  if (terms_.max_epsilon && (!spec.guarantee || spec.guarantee->epsilon > *terms_.max_epsilon)) {
    throw DataError(fmt::format("the server takes only differentially private specifications, of {} or less",
                                spelt("epsilon", fmt::format("{}", *terms_.max_epsilon))));
  }
  return spec;
}

io::HttpResponse MarketHandlers::acknowledged(const std::string& json) {
  try {
    watched_.now(true);
  } catch (const DataError&) {
    // The change is on the disk all the same, and the next request reports the fault.
    return as_json(json);
  }
  return as_json(json);
}

io::HttpResponse MarketHandlers::health() {
  settings_of<jobs::NoSettings>(request_);
  return as_json(jobs::json_text({{"status", "ok"}}));
}

io::HttpResponse MarketHandlers::whoami() {
  settings_of<jobs::NoSettings>(request_);
  const auto& [name, role] = terms_.site;
  return as_json(jobs::json_text({{"name", name.empty() ? Json() : Json(name)},
                                  {"role", io::name_of(role)},
                                  {"max_epsilon", terms_.max_epsilon ? Json(*terms_.max_epsilon) : Json()}}));
}

io::HttpResponse MarketHandlers::list() {
  return as_json(market()->list(settings_of<jobs::ListSettings>(request_)).json);
}

io::HttpResponse MarketHandlers::add() {
  const auto settings = settings_of<UploadSettings>(request_);
  if (!request_.parts.contains("spec") || !request_.parts.contains("model"))
    throw InvalidArgument("the body must be a form with the parts 'spec' and 'model'");
  learnware::Spec spec = spec_in(request_.parts.at("spec"));
  const io::ModelFile model{settings.format, request_.parts.at("model"), "the model", true};
  return acknowledged(market()->add(context_, std::move(spec), model, settings).json);
}

io::HttpResponse MarketHandlers::remove() {
  const std::string name = settings_of<NameSettings>(request_).name;
  market()->remove(name);
  return acknowledged(jobs::json_text({{"name", name}}));
}

io::HttpResponse MarketHandlers::history() {
  return as_json(market()->history(settings_of<NameSettings>(request_).name).json);
}

io::HttpResponse MarketHandlers::log() {
  return as_json(market()->log(settings_of<jobs::LogSettings>(request_)).json);
}

io::HttpResponse MarketHandlers::tokens() {
  settings_of<jobs::NoSettings>(request_);
  return as_json(market()->tokens().json);
}

io::HttpResponse MarketHandlers::add_token() {
  const auto settings = settings_of<NewTokenSettings>(request_);
  return acknowledged(market()->add_token(settings.site.name, settings.token).json);
}

io::HttpResponse MarketHandlers::revoke_token() {
  const std::string name = settings_of<NameSettings>(request_).name;
  market()->revoke_token(name);
  return acknowledged(jobs::json_text({{"name", name}}));
}

io::HttpResponse MarketHandlers::columns() {
  const auto settings = settings_of<OutlineSettings>(request_);
  Json outline =
      jobs::search_index_of(*market(), {settings.among.filter, settings.target, settings.has_labels})
          ->outline();
  outline["why_empty"] = without_path(outline["why_empty"], watched_.path());
  return as_json(jobs::json_text(outline));
}

template <class Respond>
io::HttpResponse MarketHandlers::searching(const Respond& respond) {
  const auto settings = settings_of<QuerySettings>(request_);
  const jobs::SearchSettings& search = settings.search;
  const std::string source = "the specification";
  const learnware::Spec user_spec =
      jobs::renamed(search.columns.given_to(spec_in(request_.body), source), search.matching.renames, source);
  for (int attempt = 1;; ++attempt) {
    try {
      jobs::Matching matching(market(), search.matching, search.force, settings.has_labels);
      matching.search(context_, user_spec, source);
      jobs::note_convergence(matching.found.report.convergence, matching.notes);
      matching.found.reason = without_path(matching.found.reason, watched_.path());
      Json object = matching.json();
      if (settings.wants_points) add_points(object, matching, user_spec);
      return respond(matching, jobs::json_text(object));
    } catch (const io::MarketChanged&) {
      if (attempt == kMostAttempts) throw;
      moment_ = watched_.now(true);
    }
  }
}

void MarketHandlers::note_download(const jobs::Matching& matching) {
  if (!terms_.logs_downloads) return;
  std::vector<io::LogEntry> entries;
  for (const Index place : matching.with_reserves())
    entries.push_back({io::time_now(), terms_.site.name, "download", matching.name_of(place),
                       (*matching.learnwares)[place].version});
  watched_.record(entries);
}

io::HttpResponse MarketHandlers::search() {
  return searching([](const jobs::Matching& /*matching*/, const std::string& json) { return as_json(json); });
}

io::HttpResponse MarketHandlers::match() {
  return searching([this](const jobs::Matching& matching, const std::string& json) {
    io::HttpResponse response{200, "application/octet-stream", json + "\n"};
    if (!has_bundle(matching)) return response;
    response.body += io::to_bytes(matching.saved());
    note_download(matching);
    return response;
  });
}

io::HttpResponse MarketHandlers::bundle() {
  return searching([this](const jobs::Matching& matching, const std::string& /*json*/) {
    if (!has_bundle(matching)) return refusal(422, "no match: " + matching.found.reason);
    io::HttpResponse response{200,
                              "application/vnd.sqlite3",
                              matching.bundle_bytes(),
                              {{"Content-Disposition", "attachment; filename=bundle.db"}}};
    note_download(matching);
    return response;
  });
}

}  // namespace hetra::server
