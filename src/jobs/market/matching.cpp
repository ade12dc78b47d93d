#include "jobs/market/matching.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "hetra/io/spec_file.hpp"
#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"
#include "jobs/market/column_advice.hpp"
#include "jobs/market/common_units.hpp"
#include "jobs/market/user_table.hpp"
#include "jobs/outputs.hpp"
#include "jobs/text.hpp"
#include "support/names.hpp"

namespace hetra::jobs {

void MatchingSettings::declare(Options& options) {
  options.recording(given, [&] { declare_each(options); });
}

void MatchingSettings::declare_each(Options& options) {
  options.add("method", uses_subspace, {{"mixture", false}, {"subspace", true}},
              "How to match your table with the learnwares; subspace is the paper's method");
  among.declare(options);
  options.add("target", target, "What to predict: it selects learnwares, and is the labelled rows' column");
  options.add("mix-targets", mixes_targets, "Take targets of different names to be one thing");
  options.add_pairs(
      "rename", "MINE=THEIRS",
      [this](const std::string& mine, const std::string& theirs) { renames[mine] = theirs; },
      "The learnwares' name for one of your columns, or as COL:MINE=THEIRS for one of its levels");
  options.add("threshold", search.threshold,
              "Keep learnwares with more weight than this; by default it adapts");
  options.add("tolerance", search.tolerance, "Multiplies the largest distance that is a match");
  options.add("shortlist", search.shortlist, "Learnwares to compare in full");
  options.add("dimension", subspace.dimension, "The dimension of the subspace");
  options.add("sweeps", subspace.sweeps, "Iterations that learn the subspace");
  options.add("component-weight", subspace.component_weights,
              "The subspace's weight for the component with this column");
  options.add("weight-penalty", subspace.weight_penalty,
              "Learn those weights instead; a large penalty keeps them equal");
  options.add_seed(subspace.seed);
}

void MatchingSettings::validate() const {
  subspace.validate();
  search.validate();
}

void SearchSettings::declare(Options& options) {
  matching.declare(options);
  columns.declare(options);
  options.add("force", force, "Take the nearest learnwares even without a match");
}

Matching::Matching(std::shared_ptr<Market> searched, MatchingSettings chosen, bool forced, bool has_labels)
    : settings(std::move(chosen)),
      force(forced),
      market(std::move(searched)),
      learnwares(std::make_shared<Learnwares>()),
      has_labels_(has_labels) {
  settings.target = renamed(settings.target, settings.renames);
  if (!market->is_served()) search_index();
  converted_ = learnwares;
}

Matching::Matching(const io::SavedPredictor& saved, const std::string& source)
    : settings{.uses_subspace = saved.subspace.has_value()}, force(true), is_settled_(true) {
  adopt(saved, source);
}

void Matching::adopt(const io::SavedPredictor& saved, const std::string& source) {
  market = std::make_shared<Market>(io::MarketBytes{saved.bundle, source});
  search_index_ = search_index_of(*market, {});
  take_all();
  found = saved.recommendation;
  units = saved.units;
  if (target_unit.empty()) target_unit = saved.target_unit;
  if (saved.subspace) subspace = *saved.subspace;
  converted_ = convert_specs(learnwares, units, notes);
  const auto is_stored = [&](Index place) { return place >= 0 && place < std::ssize(*learnwares); };
  if (!std::ranges::all_of(found.matches, is_stored, &learnware::Match::learnware) ||
      !std::ranges::all_of(found.shortlist, is_stored) || !std::ranges::all_of(found.alternatives, is_stored))
    throw DataError(source + " names a learnware that it does not hold");
}

void Matching::take(std::span<const Index> places) {
  converted_ = learnwares = std::make_shared<Learnwares>();
  learnwares->reserve(places.size());
  for (const Index place : places) {
    learnwares->push_back(search_index_->stock[place]->learnware);
    target_infos_.add(*search_index_->stock[place]);
  }
}

void Matching::take_all() {
  std::vector<Index> places(search_index_->stock.size());
  std::iota(places.begin(), places.end(), 0);
  take(places);
}

void Matching::take_candidates(const Context& context, const learnware::Spec& user_spec) {
  const SearchIndex& index = *search_index_;
  units = common_units(index.layouts, user_spec, notes);
  settings.uses_subspace ? take_all()
                         : take(index.candidates(user_spec, units, settings.search, context.threads()));
  settings.search.passed_over = std::ssize(index.stock) - std::ssize(*learnwares);
  converted_ = convert_specs(learnwares, units, notes);
}

const SearchIndex& Matching::search_index() {
  if (!search_index_)
    search_index_ = search_index_of(*market, {settings.among.filter, settings.target, has_labels_});
  return *search_index_;
}

// The names of the table's other columns stay here, so it is the client that suggests what they stand for.
void Matching::search_served(const learnware::Spec& user_spec, Sketches seen) {
  const std::string url = market->name();
  Call call{"POST", market->is_frozen() ? "match" : "search", settings.given, io::to_bytes(user_spec)};
  auto& options = call.options.values;
  std::erase_if(options,
                [](const auto& option) { return option.first == "rename" || option.first == "target"; });
  options.insert(options.end(), {{"target", settings.target},
                                 {"force", force ? "true" : "false"},
                                 {"labelled", has_labels_ ? "true" : "false"}});
  const std::string body = ask(url, call);
  const Json object = answer_in(body, url);
  served_ = json_text(object);
  found = {object.at("match"), object.at("reason")};
  for (const Json& match : object.at(found.match || force ? "learnwares" : "nearest")) {
    found.matches.push_back({std::ssize(*learnwares), match.at("weight"), match.at("missing_columns")});
    learnwares->push_back({.name = match.at("name"), .version = match.value("version", Index{0})});
  }
  if (!seen.empty()) suggest_names(user_spec, std::move(seen));
  // The callers make that note from the report.
  std::ranges::copy_if(notes_in(object), std::back_inserter(notes),
                       [](const Note& note) { return note.kind != NoteKind::NotConverged; });
  if (const std::size_t end = body.find('\n'); end != std::string::npos && end + 1 < body.size())
    adopt(io::predictor_from_bytes(std::string_view(body).substr(end + 1), url), url);
  found.report.convergence = {object.at("converged"), object.at("stop_reason")};
}

io::SavedPredictor Matching::saved() const {
  io::SavedPredictor file{
      .bundle = bundle_bytes(), .recommendation = found, .units = units, .target_unit = target_unit};
  file.predictor.combination = learnware::Combination::Route;
  if (settings.uses_subspace) file.subspace = subspace;
  // A bundle has the learnwares with models by name, and then the rest of the shortlist in its order.
  std::vector<Index> bundled = with_reserves();
  std::ranges::sort(bundled, {}, [&](Index place) { return name_of(place); });
  for (const Index place : found.shortlist) {
    if (std::ranges::count(bundled, place) == 0) bundled.push_back(place);
  }
  const auto move = [&](Index& place) { place = std::ranges::find(bundled, place) - bundled.begin(); };
  std::ranges::for_each(file.recommendation.shortlist, move);
  std::ranges::for_each(file.recommendation.alternatives, move);
  std::ranges::for_each(file.recommendation.matches, move, &learnware::Match::learnware);
  return file;
}

void Matching::search(const Context& context, learnware::Spec user_spec, const std::string& source,
                      Sketches seen) {
  if (market->is_served()) return search_served(user_spec, std::move(seen));
  if (!market->is_frozen()) return search_stored(context, std::move(user_spec), source, std::move(seen));
  // A large market is not copied, so a learnware may go before its model is read. The search is then
  // repeated.
  constexpr int kMostAttempts = 5;
  const Notes earlier = notes;
  for (int attempt = 1;; ++attempt) {
    search_stored(context, user_spec, source, seen);
    try {
      if (found.match || force) market->stored().hold(*learnwares, with_reserves());
      return;
    } catch (const io::MarketChanged&) {
      if (attempt == kMostAttempts) throw;
    }
    market->forget();
    search_index_.reset();
    search_index();
    if (!left_out_.empty()) search_index_ = std::make_shared<SearchIndex>(search_index_->without(left_out_));
    converted_ = learnwares = std::make_shared<Learnwares>();
    found = {};
    notes = earlier;
  }
}

void Matching::search_stored(const Context& context, learnware::Spec user_spec, const std::string& source,
                             Sketches seen) {
  const auto& layouts = search_index_->layouts;
  if (layouts.empty()) {
    found.reason = search_index_->why_empty;
    return;
  }
  if (user_spec.columns.empty()) {
    user_spec.columns = layouts[0].spec->columns;
    const auto agrees = [&](const Layout& other) { return other.spec->columns == user_spec.columns; };
    if (std::ssize(user_spec.columns) != user_spec.points.columns() || !std::ranges::all_of(layouts, agrees))
      throw DataError(source + " has no column names, and a market matches by name; give them with " +
                      spelt("columns"));
    notes.push_back(
        {NoteKind::AssumedColumns, source + " has no column names; they are taken to be the learnwares': " +
                                       first_few(user_spec.columns, 3)});
  }
  take_candidates(context, user_spec);
  const Learnwares& all = *converted_;
  if (settings.uses_subspace) subspace = market->stored().subspace(context, all, settings.subspace);
  found = settings.uses_subspace ? learnware::search(context, all, subspace, user_spec, settings.search)
                                 : learnware::search(context, all, user_spec, settings.search);
  advise(user_spec, std::move(seen));
}

void Matching::suggest_names(const learnware::Spec& user_spec, Sketches seen) {
  // The values of so many learnwares are looked at, where the search has found none.
  constexpr Index kSketched = 32;
  for (ColumnSketch& column : sketches_of(user_spec)) {
    if (std::ranges::count(seen, column.name, &ColumnSketch::name) == 0) seen.push_back(std::move(column));
  }
  std::vector<Index> places = found.shortlist;
  if (places.empty() && !market->is_served()) {
    places.resize(std::min(kSketched, std::ssize(*converted_)));
    std::iota(places.begin(), places.end(), 0);
  }
  Sketches theirs;
  for (const Index place : std::span(places).first(std::min(std::ssize(places), 2 * kSketched)))
    std::ranges::move(sketches_of((*converted_)[place].spec), std::back_inserter(theirs));
  suggest_renames(seen, search_index().vocabulary, theirs, notes);
}

void Matching::advise(const learnware::Spec& user_spec, Sketches seen) {
  const Learnwares& all = *converted_;
  suggest_names(user_spec, std::move(seen));
  note_far_values(found, user_spec, notes);
  note_undeclared_units(all, found, user_spec, notes);
  if (!found.match && !force) return;
  target_infos_.judge(all, found, has_labels_ ? "" : settings.target, settings.mixes_targets, notes);
  judge_match_classes([&](const learnware::Learnware& each) { return target_infos_.of(each).classes; });
}

void Matching::judge_match_classes(
    const std::function<std::vector<std::string>(const learnware::Learnware&)>& classes_of) {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> classes;
  for (const auto& match : found.matches) {
    names.push_back(name_of(match.learnware));
    classes.push_back(classes_of((*converted_)[match.learnware]));
  }
  judge_classes(names, classes);
}

void Matching::judge_loaded_classes(const Context& context) {
  judge_match_classes([&](const learnware::Learnware& each) {
    const io::TargetInfo& target_info = target_infos_.of(each);
    return target_info.task == io::TargetInfo::Task::Unknown
               ? each.model->predict(context, each.spec.points).classes
               : target_info.classes;
  });
}

bool Matching::is_target(const std::string& name) {
  const auto is_it = [&](const std::string& target) { return folded(target) == folded(name); };
  return is_it(settings.target) || std::ranges::any_of(search_index().targets, is_it);
}

std::vector<Index> Matching::reserves() const {
  if (is_settled_ || found.matches.empty()) return {};
  std::vector<Index> places(found.witnesses().begin(), found.witnesses().end());
  if (!has_labels_) return places;
  const auto target_of = [&](Index place) { return folded(target_infos_.of((*learnwares)[place]).target); };
  for (const Index place : found.shortlist) {
    const bool has_the_target = settings.mixes_targets || target_of(place).empty() ||
                                target_of(place) == target_of(found.matches[0].learnware);
    if (!(*learnwares)[place].donor && has_the_target && std::ranges::count(places, place) == 0 &&
        std::ranges::count(found.matches, place, &learnware::Match::learnware) == 0)
      places.push_back(place);
  }
  return places;
}

std::vector<Index> Matching::with_reserves() const {
  std::vector<Index> places(found.matches.size());
  std::ranges::transform(found.matches, places.begin(), &learnware::Match::learnware);
  std::ranges::copy(reserves(), std::back_inserter(places));
  return places;
}

std::string Matching::label_of(Index learnware) const {
  const auto& [name, version] = std::tie(name_of(learnware), (*learnwares)[learnware].version);
  return version > 1 ? fmt::format("{}@{}", name, version) : name;
}

void Matching::load_model(Index place) {
  learnware::Learnware& stored = (*learnwares)[place];
  if (!stored.model) market->stored().load_model(stored);
  const std::string& own = target_infos_.of(stored).unit;
  io::Conversion output;
  try {
    if (!own.empty()) output = io::conversion(own, target_unit);
  } catch (const DataError& error) {
    throw DataError(fmt::format("the predictions of '{}': {}", stored.name, error.what()));
  }
  if (converted_ == learnwares && (own.empty() || own == target_unit)) return;
  if (converted_ == learnwares) converted_ = std::make_shared<Learnwares>(*learnwares);
  (*converted_)[place].model = io::in_units(stored.model, stored.spec, units, output);
}

const Learnwares& Matching::with_models() {
  const std::vector<Index> places = with_reserves();
  for (std::size_t k = 0; k < places.size(); ++k) {
    if (target_unit.empty()) target_unit = target_infos_.of((*learnwares)[places[k]]).unit;
    try {
      load_model(places[k]);
    } catch (const DataError&) {
      // A reserve that this build cannot open, or whose unit is of another quantity, is done without.
      if (k < found.matches.size()) throw;
      if (converted_ == learnwares) converted_ = std::make_shared<Learnwares>(*learnwares);
      (*converted_)[places[k]].model = nullptr;
    }
  }
  return *converted_;
}

void Matching::settle(const learnware::Reuse& reuse) {
  is_settled_ = true;
  found.matches = reuse.matches;
  found.alternatives.clear();
  for (const auto& [place, reason] : reuse.left_out) {
    left_out_.push_back(name_of(place));
    notes.push_back({NoteKind::LeftOut, fmt::format("'{}' is left out: {}", name_of(place), reason)});
  }
}

void Matching::drop_left_out() {
  search_index_ = std::make_shared<SearchIndex>(search_index_->without(left_out_));
  is_settled_ = false;
  served_.clear();
  std::erase_if(notes, [](const Note& note) { return note.kind != NoteKind::LeftOut; });
}

void Matching::move_to(std::shared_ptr<Market> other) {
  if (other == market || (other->is_served() && other->name() == market->name())) return;
  const auto index = search_index_of(*other, {settings.among.filter, settings.target, false});
  std::map<std::string, const learnware::Learnware*> by_name;
  for (const auto& each : index->stock) by_name[each->learnware.name] = &each->learnware;
  const std::size_t searched = learnwares->size();
  auto moved = std::make_shared<Learnwares>(*learnwares);
  for (learnware::Learnware& each : *moved) {
    if (!each.donor && by_name.contains(each.name)) each = *by_name[each.name];
  }
  for (const auto& match : found.matches) {
    if (!by_name.contains(name_of(match.learnware)))
      throw InvalidArgument("the matches are from another market");
  }
  market = std::move(other);
  learnwares = std::move(moved);
  Notes repeated;
  converted_ = convert_specs(learnwares, units, repeated);
  if (converted_->size() != searched) throw InvalidArgument("the matches are from another market");
}

void Matching::require_stored() const {
  for (const Index place : with_reserves()) {
    if (market->is_attached(name_of(place)))
      throw DataError("'" + name_of(place) + "' is not stored in the market, so no bundle can hold it");
  }
}

std::string Matching::bundle_bytes() const {
  require_stored();
  return market->stored().bundle_bytes(*learnwares, found, reserves());
}

bool Matching::write_bundle(const std::string& path) {
  if (path == "-" || path.ends_with(".gz")) throw InvalidArgument("a bundle needs a plain file");
  require_safe_output("the bundle", path, {&market->name(), market->is_file() ? 1U : 0U});
  if (found.matches.empty() || !(found.match || force)) {
    notes.push_back({NoteKind::NoMatch, "without a match, " + path + " is not written"});
    return false;
  }
  require_stored();
  market->stored().write_bundle(path, *learnwares, found);
  return true;
}

Json Matching::matches_json() const {
  Json list = Json::array();
  for (const auto& match : found.matches) {
    list.push_back({{"name", name_of(match.learnware)},
                    {"weight", match.weight},
                    {"missing_columns", match.missing_columns}});
    if (const Index version = (*learnwares)[match.learnware].version; version > 0)
      list.back()["version"] = version;
    if (const std::string& target = target_infos_.of((*learnwares)[match.learnware]).target; !target.empty())
      list.back()["target"] = target;
  }
  return list;
}

Json Matching::json() const {
  if (!served_.empty()) {
    Json object = Json::parse(served_);
    if (is_settled_) object["learnwares"] = matches_json();
    if (is_settled_) object["left_out"] = left_out_;
    add_notes(object, notes);
    return object;
  }
  Json object{{"match", found.match},
              {"reason", found.reason},
              {"method", settings.uses_subspace ? "subspace" : "mixture"},
              {"learnwares", Json::array()},
              {"nearest", Json::array()},
              {"distance", found.matches.empty() ? Json() : Json(found.distance)},
              {"limit", found.matches.empty() ? Json() : Json(found.limit)},
              {"coverage", found.coverage}};
  object[found.match || force ? "learnwares" : "nearest"] = matches_json();
  object["far_columns"] = found.far_columns;
  if (is_settled_) object["left_out"] = left_out_;
  add_convergence(object, found.report.convergence);
  add_notes(object, notes);
  if (learnwares->empty()) return object;
  add_report(object, found.report);
  if (!settings.uses_subspace) return object;
  object["cached"] = subspace.report.stages.empty();
  object["component_weights"] = subspace.component_weights;
  for (const auto& stage : subspace.report.stages) object["seconds"][stage.name] = stage.seconds;
  return object;
}

Result Matching::result() const { return {json(), notes}; }

Matching search(const Context& context, std::shared_ptr<Market> market, learnware::Spec user_spec,
                const SearchSettings& settings, const std::string& source) {
  Matching matching(std::move(market), settings.matching, settings.force);
  matching.search(
      context,
      renamed(settings.columns.given_to(std::move(user_spec), source), settings.matching.renames, source),
      source);
  note_convergence(matching.found.report.convergence, matching.notes);
  return matching;
}

}  // namespace hetra::jobs
