#include <fmt/core.h>
#include <fnmatch.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "hetra/io/output_file.hpp"
#include "learnware/models/readers/binding.hpp"
#include "storage/market/accounts.hpp"
#include "storage/market/entries.hpp"
#include "storage/market/fits.hpp"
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

namespace {

Entry unchanged_entry(Database& database, const Learnware& learnware) {
  auto found = find_entry(database, learnware.name, learnware.version);
  if (!found || pack_spec(found->listing.spec) != pack_spec(learnware.spec))
    throw MarketChanged(source_of(database, learnware.name) + " was removed during the search; try again");
  return std::move(*found);
}

std::vector<learnware::Spec> read_donors(Database& database) {
  std::vector<learnware::Spec> found;
  for (const auto& row : database.query("SELECT spec FROM donors"))
    found.push_back(unpack_spec(row[0], "a donor in " + database.path()));
  return found;
}

/// Before markets had versions they kept no digest.
void complete(Version& version, const ModelFile& model) {
  if (version.sha256.empty()) version.sha256 = sha256(model.bytes);
}

}  // namespace

struct MarketReader::State : Database {
  explicit State(Database opened) : Database(std::move(opened)), has_file(is_file()) {
    market_version(*this);
  }

  /// The version that was searched, with its model.
  Entry entry_of(const Learnware& learnware) {
    const auto found = held.find({learnware.name, learnware.version});
    if (found != held.end()) return found->second;
    return reading([&](Database& database) { return unchanged_entry(database, learnware); });
  }

  bool has_file;
  std::map<std::pair<std::string, Index>, Entry> held;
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
  if (!state_->is_file() ||
      state_->stored_bytes() > std::min<std::uintmax_t>(kMostCopied, machine_memory() / 16))
    return;
  static_cast<Database&>(*state_) = Database::in_memory(state_->path(), bytes());
}

void MarketReader::set_patience(std::chrono::milliseconds patience) {
  state_->set_patience(static_cast<int>(patience.count()));
}

Catalogue MarketReader::catalogue(const Filter& filter) const {
  return state_->reading([&](Database& database) {
    return Catalogue{read_entries(database, filter), read_donors(database), log_mark(database)};
  });
}

Index MarketReader::generation() const { return state_->generation(); }

std::optional<MarketReader::Changes> MarketReader::changes_since(const std::string& mark) const {
  // Writers wait while these are read.
  constexpr std::size_t kMostChanges = 1000;
  const Database::Snapshot snapshot(*state_);
  const auto names = changed_since(*state_, mark);
  if (!names || names->size() > kMostChanges) return std::nullopt;
  Changes changes{*names, {.mark = log_mark(*state_)}, state_->number("SELECT count(*) FROM learnwares")};
  for (const std::string& name : changes.names) {
    if (auto entry = find_latest(*state_, name)) changes.present.entries.push_back(std::move(*entry));
  }
  return changes;
}

std::vector<Listing> MarketReader::listings(const Filter& filter) const {
  std::vector<Listing> found;
  for (Entry& entry : catalogue(filter).entries) found.push_back(std::move(entry.listing));
  return found;
}

std::map<std::string, Details> MarketReader::details() const {
  std::map<std::string, Details> found;
  for (Entry& entry : catalogue().entries) found[entry.listing.name] = std::move(entry.details);
  return found;
}

std::vector<Version> MarketReader::history(const std::string& name) const {
  auto versions = state_->reading([&](Database& database) { return versions_of(database, name); });
  if (versions.empty()) throw_unknown(state_->path(), name);
  if (Version& latest = versions.back(); latest.sha256.empty())
    complete(latest, entry(name, latest.number).model);
  return versions;
}

Entry MarketReader::entry(const std::string& name, Index version) const {
  auto found = state_->reading([&](Database& database) { return find_entry(database, name, version); });
  if (!found) throw_unknown(state_->path(), version > 0 ? fmt::format("{}@{}", name, version) : name);
  return std::move(*found);
}

std::vector<Entry> MarketReader::earlier_entries(const std::string& name) const {
  return state_->reading([&](Database& database) {
    const auto versions = versions_of(database, name);
    std::vector<Entry> found;
    for (std::size_t k = 0; k + 1 < versions.size(); ++k) {
      if (auto entry = find_entry(database, name, versions[k].number)) found.push_back(std::move(*entry));
    }
    return found;
  });
}

std::vector<TokenRecord> MarketReader::tokens() const {
  const Database::Snapshot snapshot(*state_);
  return read_tokens(*state_);
}

std::vector<LogEntry> MarketReader::log(Index last) const {
  return state_->reading([&](Database& database) { return read_log(database, last); });
}

Index MarketReader::rows_held(const std::string& name, Index version) const {
  const auto [listing, details, model] = entry(name, version);
  return contents_of(model, listing.spec.columns, listing.spec.categories, details.options).rows_held;
}

ModelFile MarketReader::model_file(const std::string& name) const { return entry(name).model; }

std::vector<Learnware> MarketReader::learnwares(const Filter& filter) const {
  Catalogue all = catalogue(filter);
  std::vector<Learnware> found;
  found.reserve(all.entries.size());
  for (Entry& entry : all.entries) found.push_back(take_learnware(entry));
  if (found.empty()) return found;
  for (learnware::Spec& spec : all.donors) found.push_back({.spec = std::move(spec), .donor = true});
  return found;
}

Learnware take_learnware(Entry& entry) {
  return {entry.listing.name,
          std::move(entry.listing.spec),
          nullptr,
          false,
          std::move(entry.details.reliance),
          entry.details.version.number};
}

void MarketReader::hold(std::span<const Learnware> learnwares, std::span<const Index> places) const {
  state_->held.clear();
  if (!state_->is_file()) return;
  for (const Index place : places) {
    const Learnware& each = learnwares[place];
    try {
      state_->held.insert({{each.name, each.version}, state_->entry_of(each)});
    } catch (const MarketChanged&) {
      throw;
    } catch (const DataError&) {
      continue;  // whoever needs this model meets the fault again, and may do without it
    }
  }
}

void MarketReader::load_model(Learnware& learnware) const {
  const Entry entry = state_->entry_of(learnware);
  const SpecColumns columns{learnware.spec.columns, learnware.spec.categories, {}, &learnware.spec};
  const ModelOptions& options = entry.details.options;
  learnware.model =
      bind_model(open_raw(entry.model, columns, options), entry.model.source, columns, options).open.model;
}

learnware::Subspace MarketReader::subspace(const Context& context, std::span<const Learnware> learnwares,
                                           const learnware::SubspaceOptions& options) const {
  std::vector<KeptFit> learnt;
  auto found = cached_subspace(context, *state_, learnwares, options, learnt);
  if (state_->has_file) try_to_keep(state_->path(), learnt);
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
  for (const Index place : recommendation.shortlist) {
    if (place < 0 || place >= std::ssize(learnwares))
      throw InvalidArgument("the shortlist must be among the learnwares");
    if (std::ranges::count(recommendation.matches, place, &learnware::Match::learnware) > 0 ||
        std::ranges::count(recommendation.witnesses(), place) > 0 || std::ranges::count(more, place) > 0) {
      auto [listing, details, model] = state_->entry_of(learnwares[place]);
      complete(details.version, model);
      insert_entry(bundle, listing, model, details);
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
  return state_->reading([](Database& database) {
    market_version(database);  // the first read takes any lock
    return database.image();
  });
}

void MarketReader::back_up(const std::string& path) const {
  namespace fs = std::filesystem;
  if (!state_->is_file()) throw InvalidArgument("only a market's file has a backup");
  if (path.empty() || path == "-" || path.ends_with(".gz"))
    throw InvalidArgument("a backup needs a plain file");
  if (fs::exists(path)) throw InvalidArgument(path + " exists already, and a backup replaces nothing");
  const std::string partial = fmt::format("{}.partial-{}", path, getpid());
  try {
    Database copy(partial, true);
    fs::permissions(partial, fs::status(state_->path()).permissions() | fs::perms::owner_write);
    state_->reading([&](Database& database) {
      market_version(database);
      database.copy_to(copy);
      return true;
    });
    copy.execute("PRAGMA journal_mode = DELETE");
    fs::rename(partial, path);
  } catch (const std::exception& error) {
    std::error_code absent;
    fs::remove(partial, absent);
    throw DataError(fmt::format("cannot write the backup {}: {}", path, error.what()));
  }
}

MarketReader::Checkup MarketReader::check(const Context& context) const {
  Checkup checkup;
  const auto attempt = [&](const auto& step) {
    try {
      step();
    } catch (const DataError& error) {
      checkup.problems.emplace_back(error.what());
    }
  };
  const auto read = [&](const auto& step) {
    attempt([&] { state_->reading([&](Database& database) { return step(database), true; }); });
  };
  std::vector<Database::Row> names;
  read([](Database& database) { require_sound(database, "PRAGMA integrity_check(1)"); });
  read([](Database& database) {
    if (!database.query("PRAGMA foreign_key_check").empty())
      throw DataError(database.path() + " has tags of no learnware");
  });
  read([](Database& database) { read_donors(database); });
  read([](Database& database) { read_tokens(database); });
  read([&](Database& database) { names = database.query("SELECT name FROM learnwares ORDER BY name"); });
  for (const auto& name : names) {
    ++checkup.learnwares;
    std::vector<Version> versions;
    read([&](Database& database) { versions = versions_of(database, name[0]); });
    for (const Version& version : versions) {
      std::optional<Entry> entry;
      read([&](Database& database) { entry = find_entry(database, name[0], version.number); });
      attempt([&] {
        if (entry &&
            checked_against(context, entry->listing.spec, entry->model, entry->details.options).points !=
                entry->listing.spec.points)
          throw DataError(entry->model.source + " has its columns in another order than its model");
      });
    }
  }
  return checkup;
}

}  // namespace hetra::io
