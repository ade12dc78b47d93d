#include "jobs/matching.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "hetra/io/units.hpp"
#include "hetra/spelling.hpp"
#include "jobs/column_advice.hpp"
#include "jobs/common_units.hpp"
#include "jobs/outputs.hpp"
#include "jobs/text.hpp"
#include "jobs/user_table.hpp"
#include "support/names.hpp"

namespace hetra::jobs {

void MatchingSettings::declare(Options& options) {
  options.add("method", uses_subspace, {{"mixture", false}, {"subspace", true}},
              "The matcher; subspace is the paper's");
  among.declare(options);
  options.add("target", target, "What to predict: it selects learnwares, and is the labelled rows' column");
  options.add_pairs(
      "rename", "MINE=THEIRS",
      [this](const std::string& mine, const std::string& theirs) { renames[mine] = theirs; },
      "The learnwares' name for one of your columns");
  options.add("threshold", search.threshold,
              "Keep learnwares with more weight than this; by default it adapts");
  options.add("tolerance", search.tolerance, "Multiplies the largest distance that is a match");
  options.add("shortlist", search.shortlist, "Learnwares to compare in full");
  options.add("dimension", subspace.dimension, "Of the subspace");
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
      purposes(market->stored().details()),
      learnwares(market->learnwares(settings.among.filter)) {
  settings.target = renamed(settings.target, settings.renames);
  if (!settings.target.empty())
    learnwares = std::make_shared<Learnwares>(purposes.select(*learnwares, settings.target, has_labels));
  converted_ = learnwares;
  has_labels_ = has_labels;
}

Matching::Matching(const io::SavedPredictor& saved, const std::string& source)
    : Matching(std::make_shared<Market>(io::MarketBytes{saved.bundle, source}),
               {.uses_subspace = saved.subspace.has_value()}, true) {
  found = saved.recommendation;
  units = saved.units;
  target_unit = saved.target_unit;
  if (saved.subspace) subspace = *saved.subspace;
  converted_ = convert_specs(learnwares, units, notes);
  const auto is_stored = [&](const learnware::Match& match) {
    return match.learnware >= 0 && match.learnware < std::ssize(*learnwares);
  };
  if (!std::ranges::all_of(found.matches, is_stored))
    throw DataError(source + " names a learnware that it does not hold");
}

std::string Matching::why_empty() const {
  const io::Filter& filter = settings.among.filter;
  if (const auto admitted = market->learnwares(filter); !admitted->empty()) {
    std::vector<Index> places(admitted->size());
    std::iota(places.begin(), places.end(), 0);
    return fmt::format("no learnware of {} predicts '{}'; they predict {}", market->name(), settings.target,
                       purposes.listed(*admitted, places));
  }
  return market->name() + " has no learnwares" +
         (filter.tags.empty() ? "" : " tagged " + first_few(filter.tags, filter.tags.size())) +
         (filter.names.empty() ? "" : " named " + first_few(filter.names, filter.names.size()));
}

void Matching::search(const Context& context, learnware::Spec need, const std::string& source,
                      std::vector<std::string> unused) {
  if (learnwares->empty()) {
    found.reason = why_empty();
    return;
  }
  if (need.columns.empty()) {
    need.columns = learnwares->front().spec.columns;
    const auto agrees = [&](const learnware::Learnware& other) { return other.spec.columns == need.columns; };
    if (std::ssize(need.columns) != need.points.columns() || !std::ranges::all_of(*learnwares, agrees))
      throw DataError(source + " has no column names, and a market matches by name; give them with " +
                      spelt("columns"));
    notes.push_back(
        {NoteKind::AssumedColumns, source + " has no column names; they are taken to be the learnwares': " +
                                       first_few(need.columns, 3)});
  }
  units = common_units(*learnwares, need, notes);
  converted_ = convert_specs(learnwares, units, notes);
  const Learnwares& all = *converted_;
  if (settings.uses_subspace) subspace = market->stored().subspace(context, all, settings.subspace);
  found = settings.uses_subspace ? learnware::search(context, all, subspace, need, settings.search)
                                 : learnware::search(context, all, need, settings.search);
  advise(need, std::move(unused));
}

void Matching::advise(const learnware::Spec& need, std::vector<std::string> unused) {
  const Learnwares& all = *converted_;
  const auto taken = Vocabulary(all).sources();
  const auto own = source_columns(need.columns, need.categories);
  const auto places = match_columns(own, taken);
  for (std::size_t j = 0; j < own.size(); ++j) {
    if (places[j] < 0) unused.push_back(own[j]);
  }
  // A learnware may have lost its place in the match for lack of the very column, so all of them count.
  auto lacked = lacked_columns(found);
  const auto is_own = match_columns(taken, own);
  for (std::size_t j = 0; j < taken.size(); ++j) {
    if (is_own[j] < 0) lacked.push_back(taken[j]);
  }
  suggest_renames(lacked, unused, notes);
  note_far_values(all, found, need, notes);
  note_undeclared_units(all, found, need, notes);
  if (!found.match && !force) return;
  purposes.judge(all, found, has_labels_ ? "" : settings.target, notes);
  judge_match_classes([&](const learnware::Learnware& each) { return purposes.of(each).classes; });
}

void Matching::judge_match_classes(
    const std::function<std::vector<std::string>(const learnware::Learnware&)>& classes_of) {
  std::vector<std::string> names;
  std::vector<std::vector<std::string>> classes;
  for (const auto& match : found.matches) {
    names.push_back(name_of(match.learnware));
    classes.push_back(classes_of((*converted_)[match.learnware]));
  }
  if (!has_class_note_) has_class_note_ = judge_classes(names, classes, notes);
}

void Matching::judge_loaded_classes(const Context& context) {
  judge_match_classes([&](const learnware::Learnware& each) {
    const io::Purpose& purpose = purposes.of(each);
    return purpose.task == io::Purpose::Task::Unknown ? each.model->predict(context, each.spec.points).classes
                                                      : purpose.classes;
  });
}

bool Matching::is_target(const std::string& name) const {
  const auto predicts_it = [&](const learnware::Learnware& each) {
    return folded(purposes.of(each).target) == folded(name);
  };
  return folded(name) == folded(settings.target) || std::ranges::any_of(*learnwares, predicts_it);
}

const Learnwares& Matching::with_models() {
  for (const auto& match : found.matches) {
    learnware::Learnware& stored = (*learnwares)[match.learnware];
    if (!stored.model) market->stored().load_model(stored);
    const std::string& own = purposes.of(stored).unit;
    if (target_unit.empty()) target_unit = own;
    io::Conversion output;
    try {
      if (!own.empty()) output = io::conversion(own, target_unit);
    } catch (const DataError& error) {
      throw DataError(fmt::format("the predictions of '{}': {}", stored.name, error.what()));
    }
    if (converted_ == learnwares && (own.empty() || own == target_unit)) continue;
    if (converted_ == learnwares) converted_ = std::make_shared<Learnwares>(*learnwares);
    (*converted_)[match.learnware].model = io::in_units(stored.model, stored.spec, units, output);
  }
  return *converted_;
}

void Matching::move_to(std::shared_ptr<Market> other) {
  if (other == market) return;
  Matching moved(std::move(other), settings, force);
  moved.converted_ = convert_specs(moved.learnwares, units, moved.notes);
  for (const auto& match : found.matches) {
    if (match.learnware >= std::ssize(*moved.learnwares) ||
        moved.name_of(match.learnware) != name_of(match.learnware))
      throw InvalidArgument("the matches are from another market");
  }
  market = moved.market;
  learnwares = moved.learnwares;
  converted_ = moved.converted_;
}

void Matching::require_stored() const {
  for (const auto& match : found.matches) {
    if (market->is_attached(name_of(match.learnware)))
      throw DataError("'" + name_of(match.learnware) +
                      "' is not stored in the market, so no bundle can hold it");
  }
}

std::string Matching::bundle_bytes() const {
  require_stored();
  return market->stored().bundle_bytes(*learnwares, found);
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

Json Matching::json() const {
  Json object{{"match", found.match},
              {"reason", found.reason},
              {"method", settings.uses_subspace ? "subspace" : "mixture"},
              {"learnwares", Json::array()},
              {"nearest", Json::array()},
              {"distance", found.matches.empty() ? Json() : Json(found.distance)},
              {"limit", found.matches.empty() ? Json() : Json(found.limit)},
              {"coverage", found.coverage}};
  for (const auto& match : found.matches) {
    Json& list = object[found.match || force ? "learnwares" : "nearest"];
    list.push_back({{"name", name_of(match.learnware)},
                    {"weight", match.weight},
                    {"missing_columns", match.missing_columns}});
    if (const std::string& target = purposes.of((*learnwares)[match.learnware]).target; !target.empty())
      list.back()["target"] = target;
  }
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

Matching search(const Context& context, std::shared_ptr<Market> market, learnware::Spec need,
                const SearchSettings& settings, const std::string& source) {
  Matching matching(std::move(market), settings.matching, settings.force);
  matching.search(
      context, renamed(settings.columns.given_to(std::move(need), source), settings.matching.renames, source),
      source);
  note_convergence(matching.found.report.convergence, matching.notes);
  return matching;
}

}  // namespace hetra::jobs
