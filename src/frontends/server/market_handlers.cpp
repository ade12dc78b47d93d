#include "frontends/server/market_handlers.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <nlohmann/json.hpp>

#include "frontends/server/access.hpp"
#include "frontends/server/limits.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/spec_file.hpp"
#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"

namespace hetra::server {
namespace {

using jobs::Json;

// Each means that a learnware of the match was removed or replaced in the moment before its bundle was made.
constexpr int kMostAttempts = 5;

template <class Settings>
Settings settings_of(const io::HttpRequest& request) {
  return jobs::read_settings<Settings>({request.query, false});
}

io::HttpResponse as_json(const std::string& text) { return {200, "application/json", text + "\n"}; }

learnware::Spec spec_in(std::string_view bytes) {
  if (bytes.size() > kMostSpecBytes)
    throw DataError(fmt::format("a specification may have at most {} MiB", kMostSpecBytes >> 20));
  learnware::Spec spec = io::spec_from_bytes(bytes, "the upload");
  if (spec.points.rows() > kMostPoints)
    throw DataError(fmt::format("a server takes specifications of at most {} points", kMostPoints));
  return spec;
}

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

void RemovalSettings::declare(jobs::Options& options) {
  options.add("name", name, "The learnware's name").is_required = true;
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
  if (search.matching.search.shortlist > kMostShortlist)
    throw InvalidArgument(fmt::format("on a server {} is at most {}", spelt("shortlist"), kMostShortlist));
}

// An absolute path cannot be mistaken for part of a message.
MarketHandlers::MarketHandlers(const std::string& path, bool creates)
    : path_(std::filesystem::absolute(path)) {
  if (jobs::is_url(path)) throw InvalidArgument("a server needs the market's file, not a URL");
  if (creates && !std::filesystem::exists(path_)) {
    io::OutputFile file(path_);
    file.write(io::MarketWriter(io::MarketBytes()).bytes());
    file.commit();
  }
  jobs::search_index_of(*market(), {});
}

std::string MarketHandlers::without_path(std::string text) const {
  for (std::size_t at = 0; (at = text.find(path_, at)) != std::string::npos;)
    text.replace(at, path_.size(), "the market");
  return text;
}

// Opening the file to read SQLite's own counter would drop this process's locks on it when it is closed.
MarketHandlers::Stamp MarketHandlers::stamp() const {
  struct stat found {};
  stat(path_.c_str(), &found);
  return {static_cast<std::int64_t>(found.st_ino), found.st_size, found.st_ctim.tv_sec, found.st_ctim.tv_nsec,
          changes_};
}

std::shared_ptr<jobs::Market> MarketHandlers::market() {
  const std::lock_guard lock(refreshing_);
  if (const Stamp now = stamp(); !index_cache_ || now != stamp_) {
    stamp_ = now;
    index_cache_ = std::make_shared<jobs::SearchIndexCache>();
  }
  return std::make_shared<jobs::Market>(path_, index_cache_);
}

io::HttpResponse MarketHandlers::list(const Context& /*context*/, const io::HttpRequest& request) {
  return as_json(jobs::Market(path_).list(settings_of<jobs::ListSettings>(request)).json);
}

io::HttpResponse MarketHandlers::add(const Context& context, const io::HttpRequest& request) {
  const auto settings = settings_of<UploadSettings>(request);
  if (!request.parts.contains("spec") || !request.parts.contains("model"))
    throw InvalidArgument("the body must be a form with the parts 'spec' and 'model'");
  learnware::Spec spec = spec_in(request.parts.at("spec"));
  const io::ModelFile model{settings.format, request.parts.at("model"), "the model", true};
  const jobs::Result added = jobs::Market(path_).add(context, std::move(spec), model, settings);
  ++changes_;
  return as_json(added.json);
}

io::HttpResponse MarketHandlers::remove(const Context& /*context*/, const io::HttpRequest& request) {
  const std::string name = settings_of<RemovalSettings>(request).name;
  jobs::Market(path_).remove(name);
  ++changes_;
  return as_json(jobs::json_text({{"name", name}}));
}

io::HttpResponse MarketHandlers::columns(const Context& /*context*/, const io::HttpRequest& request) {
  const auto settings = settings_of<OutlineSettings>(request);
  Json outline =
      jobs::search_index_of(*market(), {settings.among.filter, settings.target, settings.has_labels})
          ->outline();
  outline["why_empty"] = without_path(outline["why_empty"]);
  return as_json(jobs::json_text(outline));
}

template <class Respond>
io::HttpResponse MarketHandlers::searching(const Context& context, const io::HttpRequest& request,
                                           const Respond& respond) {
  const auto settings = settings_of<QuerySettings>(request);
  const jobs::SearchSettings& search = settings.search;
  const std::string source = "the specification";
  const learnware::Spec user_spec =
      jobs::renamed(search.columns.given_to(spec_in(request.body), source), search.matching.renames, source);
  for (int attempt = 1;; ++attempt) {
    const Stamp before = stamp();
    try {
      jobs::Matching matching(market(), search.matching, search.force, settings.has_labels);
      matching.search(context, user_spec, source);
      jobs::note_convergence(matching.found.report.convergence, matching.notes);
      matching.found.reason = without_path(matching.found.reason);
      Json object = matching.json();
      if (settings.wants_points) add_points(object, matching, user_spec);
      return respond(matching, jobs::json_text(object));
    } catch (const DataError&) {
      if (attempt == kMostAttempts || stamp() == before) throw;
    }
  }
}

io::HttpResponse MarketHandlers::search(const Context& context, const io::HttpRequest& request) {
  return searching(context, request,
                   [](const jobs::Matching& /*matching*/, const std::string& json) { return as_json(json); });
}

io::HttpResponse MarketHandlers::match(const Context& context, const io::HttpRequest& request) {
  return searching(context, request, [](const jobs::Matching& matching, const std::string& json) {
    return io::HttpResponse{200, "application/octet-stream",
                            json + "\n" + (has_bundle(matching) ? io::to_bytes(matching.saved()) : "")};
  });
}

io::HttpResponse MarketHandlers::bundle(const Context& context, const io::HttpRequest& request) {
  return searching(context, request, [](const jobs::Matching& matching, const std::string& /*json*/) {
    if (!has_bundle(matching)) return refusal(422, "no match: " + matching.found.reason);
    return io::HttpResponse{200,
                            "application/vnd.sqlite3",
                            matching.bundle_bytes(),
                            {{"Content-Disposition", "attachment; filename=bundle.db"}}};
  });
}

}  // namespace hetra::server
