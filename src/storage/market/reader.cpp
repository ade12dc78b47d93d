#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <map>

#include "hetra/io/output_file.hpp"
#include "learnware/models/readers/binding.hpp"
#include "storage/market/details.hpp"
#include "storage/market/fits.hpp"
#include "storage/market/schema.hpp"
#include "storage/spec_formats.hpp"
#include "support/memory.hpp"

namespace hetra::io {

using learnware::Learnware;

bool Filter::admits(const std::string& name, std::span<const std::string> its_tags) const {
  const auto has_tag = [&](const std::string& tag) { return std::ranges::count(its_tags, tag) > 0; };
  const auto has_name = [&](const std::string& pattern) {
    return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
  };
  return std::ranges::all_of(tags, has_tag) && (names.empty() || std::ranges::any_of(names, has_name));
}

struct MarketReader::State : Database {
  explicit State(Database opened) : Database(std::move(opened)), has_file(is_file()) {
    market_version(*this);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;
  ~State() {
    lock.reset();
    keep_learnt();
  }

  bool has_file;
  std::optional<Snapshot> lock;  ///< of a large market that is frozen
  std::vector<KeptFit> learnt;   ///< and not yet in the file

  void keep_learnt() {
    if (lock) return;
    if (has_file) try_to_keep(path(), learnt);
    learnt.clear();
  }

  struct Entry {
    Listing listing;
    ModelFile model;
    Details details;
  };

  [[nodiscard]] std::string source(const std::string& name) const {
    return fmt::format("'{}' in {}", name, path());
  }

  /// By name: of the specification, and of the model. Those that version 3 has taken over have none.
  using Checksums = std::map<std::string, std::array<std::string, 2>>;

  Checksums checksums(const char* sql, Parameters parameters = {}) {
    Checksums found;
    market_version(*this);  // a newer hetra may have changed the file since it was opened
    for (const auto& row : query(sql, parameters)) found[row[0]] = {row[1], row[2]};
    return found;
  }

  [[noreturn]] void throw_damaged(const std::string& name) const {
    throw DataError(source(name) + " is damaged; remove it, or add it again");
  }

  std::map<std::string, Details> details(const char* sql, Parameters parameters = {}) {
    std::map<std::string, Details> found;
    if (market_version(*this) < kDetailsVersion) return found;
    for (const auto& row : query(sql, parameters)) {
      if (checksum(row[1]) != row[2]) throw_damaged(row[0]);
      found[row[0]] = read_details(row[1], source(row[0]));
    }
    return found;
  }

  void verify(const Checksums& known, const std::string& name, int part, std::string_view bytes) const {
    const auto found = known.find(name);
    if (found != known.end() && found->second[part] != checksum(bytes)) throw_damaged(name);
  }

  Entry entry(const std::string& name) {
    const Snapshot snapshot(*this);
    auto rows = query("SELECT description, spec, model_format, model FROM learnwares WHERE name = ?", {name});
    if (rows.empty()) throw_unknown(path(), name);
    const auto known = checksums("SELECT learnware, spec, model FROM checksums WHERE learnware = ?", {name});
    verify(known, name, 0, rows[0][1]);
    verify(known, name, 1, rows[0][3]);
    Entry found{{name, rows[0][0], {}, unpack_spec(rows[0][1], source(name))},
                {rows[0][2], std::move(rows[0][3]), source(name)}};
    const auto stored =
        details("SELECT learnware, details, checksum FROM details WHERE learnware = ?", {name});
    // A learnware from version 3 has none, and predicts with all its trees and its outputs as they are.
    found.details =
        stored.empty()
            ? Details{.options = {.rounds = ModelOptions::Rounds::All, .output = ModelOptions::Output::Value}}
            : stored.begin()->second;
    for (const auto& tag : query("SELECT tag FROM tags WHERE learnware = ?", {name}))
      found.listing.tags.push_back(tag[0]);
    return found;
  }

  Entry unchanged_entry(const Learnware& learnware) {
    Entry found = entry(learnware.name);
    if (pack_spec(found.listing.spec) != pack_spec(learnware.spec))
      throw DataError(source(learnware.name) + " was replaced during the search; try again");
    return found;
  }

  std::vector<Learnware> donors() {
    std::vector<Learnware> found;
    for (const auto& row : query("SELECT spec FROM donors"))
      found.push_back({.spec = unpack_spec(row[0], "a donor in " + path()), .donor = true});
    return found;
  }
};

MarketReader::MarketReader(const std::string& market)
    : state_(std::make_unique<State>(Database(market, false))) {}

MarketReader::MarketReader(const MarketBytes& market)
    : state_(std::make_unique<State>(market.bytes.empty() ? Database::in_memory(market.name, empty_market())
                                                          : Database::in_memory(market.name, market.bytes))) {
}

MarketReader::~MarketReader() = default;

void MarketReader::freeze() {
  constexpr std::uintmax_t kMostCopied = std::uintmax_t{64} << 20;
  if (!state_->is_file() || state_->lock) return;
  state_->lock.emplace(*state_);
  market_version(*state_);  // the first read takes the lock
  if (state_->stored_bytes() > std::min<std::uintmax_t>(kMostCopied, machine_memory() / 16)) return;
  Database copy = Database::in_memory(state_->path(), state_->image());
  state_->lock.reset();
  static_cast<Database&>(*state_) = std::move(copy);
}

std::vector<Listing> MarketReader::listings(const Filter& filter) const {
  const Database::Snapshot snapshot(*state_);
  std::map<std::string, std::vector<std::string>> tags;
  for (const auto& row : state_->query("SELECT learnware, tag FROM tags ORDER BY learnware, tag"))
    tags[row[0]].push_back(row[1]);
  const auto known = state_->checksums("SELECT learnware, spec, model FROM checksums");
  std::vector<Listing> found;
  state_->for_each_row("SELECT name, description, spec FROM learnwares ORDER BY name", {},
                       [&](Database::Cells cells) {
                         Listing listing{std::string(cells[0]), std::string(cells[1])};
                         listing.tags = std::move(tags[listing.name]);
                         if (!filter.admits(listing.name, listing.tags)) return;
                         state_->verify(known, listing.name, 0, cells[2]);
                         listing.spec = unpack_spec(cells[2], state_->source(listing.name));
                         found.push_back(std::move(listing));
                       });
  return found;
}

std::map<std::string, Details> MarketReader::details() const {
  const Database::Snapshot snapshot(*state_);
  return state_->details("SELECT learnware, details, checksum FROM details");
}

Index MarketReader::rows_held(const std::string& name) const {
  const auto format = state_->query("SELECT model_format FROM learnwares WHERE name = ?", {name});
  // Trees hold no rows, and take long to open.
  constexpr std::array<std::string_view, 3> kTrees{"hetra-forest", "xgboost", "lightgbm"};
  if (!format.empty() && std::ranges::count(kTrees, format[0][0]) > 0) return 0;
  const auto [listing, model, details] = state_->entry(name);
  return contents_of(model, listing.spec.columns, listing.spec.categories, details.options).rows_held;
}

ModelFile MarketReader::model_file(const std::string& name) const { return state_->entry(name).model; }

std::vector<Learnware> MarketReader::learnwares(const Filter& filter) const {
  const Database::Snapshot snapshot(*state_);
  std::vector<Learnware> found;
  auto all_details = details();
  for (Listing& listing : listings(filter)) {
    found.push_back({listing.name, std::move(listing.spec), nullptr, false,
                     std::move(all_details[listing.name].reliance)});
  }
  if (found.empty()) return found;
  for (Learnware& donor : state_->donors()) found.push_back(std::move(donor));
  return found;
}

void MarketReader::load_model(Learnware& learnware) const {
  const auto entry = state_->unchanged_entry(learnware);
  const SpecColumns columns{learnware.spec.columns, learnware.spec.categories, {}, &learnware.spec};
  const ModelOptions& options = entry.details.options;
  learnware.model =
      bind_model(open_raw(entry.model, columns, options), entry.model.source, columns, options).open.model;
}

learnware::Subspace MarketReader::subspace(const Context& context, std::span<const Learnware> learnwares,
                                           const learnware::SubspaceOptions& options) const {
  auto found = cached_subspace(context, *state_, learnwares, options, state_->learnt);
  state_->keep_learnt();
  return found;
}

void MarketReader::write_bundle(const std::string& path, std::span<const Learnware> learnwares,
                                const learnware::Recommendation& recommendation) const {
  if (is_market(path)) throw InvalidArgument("the bundle would replace the market " + path);
  const std::string bundle = bundle_bytes(learnwares, recommendation);
  OutputFile file(path);
  file.write(bundle);
  file.commit();
}

std::string MarketReader::bundle_bytes(std::span<const Learnware> learnwares,
                                       const learnware::Recommendation& recommendation,
                                       std::span<const Index> more) const {
  Database bundle = Database::in_memory("the bundle");
  upgrade(bundle);
  mark_as_bundle(bundle, true);
  const Database::Snapshot snapshot(*state_);
  for (const Index place : recommendation.shortlist) {
    if (place < 0 || place >= std::ssize(learnwares))
      throw InvalidArgument("the shortlist must be among the learnwares");
    if (std::ranges::count(recommendation.matches, place, &learnware::Match::learnware) > 0 ||
        std::ranges::count(recommendation.witnesses(), place) > 0 || std::ranges::count(more, place) > 0) {
      const auto entry = state_->unchanged_entry(learnwares[place]);
      insert_learnware(bundle, entry.listing, entry.model, entry.details);
    } else {
      bundle.query("INSERT INTO donors VALUES (?)", {Database::Blob{pack_spec(learnwares[place].spec)}});
    }
  }
  if (recommendation.shortlist.size() == learnwares.size()) {
    for (const auto& fit : state_->query("SELECT content, settings, fit FROM fits WHERE content = ?",
                                         {content_key(learnwares)}))
      bundle.query("INSERT INTO fits VALUES (?, ?, ?)", {fit[0], fit[1], fit[2]});
  }
  return bundle.image();
}

std::string MarketReader::bytes() const {
  const Database::Snapshot snapshot(*state_);
  market_version(*state_);  // the first read takes the lock
  return state_->image();
}

MarketReader::Checkup MarketReader::check(const Context& context) const {
  const Database::Snapshot snapshot(*state_);
  Checkup checkup;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const DataError& error) {
      checkup.problems.emplace_back(error.what());
    }
  };
  std::vector<Database::Row> names;
  attempt([&] { require_sound(*state_, "PRAGMA integrity_check(1)"); });
  attempt([&] {
    if (!state_->query("PRAGMA foreign_key_check").empty())
      throw DataError(state_->path() + " has tags of no learnware");
  });
  attempt([&] { state_->donors(); });
  attempt([&] { names = state_->query("SELECT name FROM learnwares ORDER BY name"); });
  for (const auto& name : names) {
    ++checkup.learnwares;
    attempt([&] {
      const auto entry = state_->entry(name[0]);
      if (checked_against(context, entry.listing.spec, entry.model, entry.details.options).points !=
          entry.listing.spec.points)
        throw DataError(entry.model.source + " has its columns in another order than its model");
    });
  }
  return checkup;
}

}  // namespace hetra::io
