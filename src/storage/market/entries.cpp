#include "storage/market/entries.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "storage/json.hpp"
#include "storage/market/details.hpp"
#include "storage/spec_formats.hpp"

namespace hetra::io {
namespace {

using Cells = Database::Cells;

[[noreturn]] void throw_damaged(const Database& database, const std::string& name) {
  throw DataError(source_of(database, name) + " is damaged; remove it, or add it again");
}

/// 0 unless it is a positive whole number.
Index count_in(std::string_view text) {
  Index number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  return end == text.data() + text.size() && number > 0 ? number : 0;
}

Version version_in(const Database& database, Cells cells) {
  if (count_in(cells[1]) == 0) throw_damaged(database, std::string(cells[0]));
  return {count_in(cells[1]), std::string(cells[2]), std::string(cells[3]), std::string(cells[4])};
}

void insert_version(Database& database, const std::string& name, const Version& version) {
  database.query("INSERT OR REPLACE INTO versions VALUES (?, ?, ?, ?, ?)",
                 {name, std::to_string(version.number), version.owner, version.added, version.sha256});
}

/// Null if none of these, which are in order, has the name.
Entry* named(std::vector<Entry>& entries, std::string_view name) {
  const auto found = std::ranges::partition_point(
      entries, [&](const Entry& own) { return own.listing.name.compare(name) < 0; });
  return found != entries.end() && found->listing.name == name ? &*found : nullptr;
}

/// Of one learnware, or of all.
std::vector<Entry> latest_entries(Database& database, const std::string* name) {
  // A newer hetra may have changed the file since it was opened.
  const bool has_details = market_version(database) >= kDetailsVersion;
  const auto each = [&](const char* select, const char* key, const char* order, const auto& visit) {
    const std::string sql =
        fmt::format("{} {} {}", select, name ? fmt::format("WHERE {} = ?", key) : "", order);
    name ? database.for_each_row(sql.c_str(), {*name}, visit) : database.for_each_row(sql.c_str(), {}, visit);
  };
  // Those that version 3 of the format has taken over have none.
  std::map<std::string, std::string> checksums;
  each("SELECT learnware, spec FROM checksums", "learnware", "",
       [&](Cells cells) { checksums.emplace(cells[0], cells[1]); });
  std::vector<Entry> found;
  each("SELECT name, description, spec, model_format FROM learnwares", "name", "ORDER BY name",
       [&](Cells cells) {
         const std::string own(cells[0]);
         const auto known = checksums.find(own);
         if (known != checksums.end() && known->second != checksum(cells[2])) throw_damaged(database, own);
         const std::string source = source_of(database, own);
         // Without details, it predicts with all its trees and its outputs as they are.
         found.push_back(
             {{own, std::string(cells[1]), {}, unpack_spec(cells[2], source)},
              {.options = {.rounds = ModelOptions::Rounds::All, .output = ModelOptions::Output::Value}},
              {std::string(cells[3]), "", source}});
       });
  const auto each_of_entry = [&](const char* select, const char* order, const auto& visit) {
    each(select, "learnware", order, [&](Cells cells) {
      if (Entry* entry = named(found, cells[0])) visit(*entry, cells);
    });
  };
  each_of_entry("SELECT learnware, tag FROM tags", "ORDER BY learnware, tag",
                [](Entry& entry, Cells cells) { entry.listing.tags.emplace_back(cells[1]); });
  if (has_details) {
    each_of_entry("SELECT learnware, details, checksum FROM details", "", [&](Entry& entry, Cells cells) {
      if (checksum(cells[1]) != cells[2]) throw_damaged(database, entry.listing.name);
      entry.details = read_details(cells[1], entry.model.source);
    });
  }
  if (!database.has_table("versions")) return found;
  const Entry* last = nullptr;
  each_of_entry("SELECT learnware, version, owner, added, sha256 FROM versions",
                "ORDER BY learnware, version", [&](Entry& entry, Cells cells) {
                  entry.details.version = version_in(database, cells);
                  if (std::exchange(last, &entry) != &entry)
                    entry.details.owner = entry.details.version.owner;
                });
  return found;
}

/// Of an earlier version's cells.
std::string joint_checksum(std::span<const std::string> cells) {
  std::string all;
  for (const std::string& cell : cells) all += checksum(cell);
  return checksum(all);
}

/// None if it was damaged when it was replaced.
std::optional<Entry> earlier_entry(Database& database, const std::string& name, const Version& version,
                                   const std::string& owner) {
  const std::string label = fmt::format("{}@{}", name, version.number);
  auto rows = database.query(
      "SELECT description, tags, details, spec, model_format, model, checksum FROM earlier WHERE learnware = "
      "? AND version = ?",
      {name, std::to_string(version.number)});
  if (rows.empty()) return std::nullopt;
  if (joint_checksum(std::span(rows[0]).first(6)) != rows[0][6]) throw_damaged(database, label);
  auto& row = rows[0];
  const std::string source = source_of(database, label);
  const auto tags = read_document(row[1], source, "learnware",
                                  [](const Json& json) { return json.get<std::vector<std::string>>(); });
  Entry entry{{name, row[0], tags, unpack_spec(row[3], source)},
              read_details(row[2], source),
              {row[4], std::move(row[5]), source}};
  entry.details.version = version;
  entry.details.owner = owner;
  return entry;
}

}  // namespace

bool may_hold_rows(std::string_view format) {
  return format != "hetra-forest" && format != "xgboost" && format != "lightgbm";
}

std::string source_of(const Database& database, const std::string& name) {
  return fmt::format("'{}' in {}", name, database.path());
}

std::optional<std::pair<std::string, Index>> split_version(const std::string& text) {
  const std::size_t at = text.rfind('@');
  const Index number = at == std::string::npos ? 0 : count_in(std::string_view(text).substr(at + 1));
  return number > 0 ? std::optional(std::pair(text.substr(0, at), number)) : std::nullopt;
}

std::vector<Version> versions_of(Database& database, const std::string& name) {
  std::vector<Version> found;
  if (database.query("SELECT 1 FROM learnwares WHERE name = ?", {name}).empty()) return found;
  if (database.has_table("versions")) {
    database.for_each_row(
        "SELECT learnware, version, owner, added, sha256 FROM versions WHERE learnware = ? ORDER BY version",
        {name}, [&](Cells cells) { found.push_back(version_in(database, cells)); });
  }
  if (found.empty()) found.emplace_back();
  return found;
}

std::optional<Entry> find_latest(Database& database, const std::string& name) {
  auto found = latest_entries(database, &name);
  return found.empty() ? std::nullopt : std::optional(std::move(found[0]));
}

std::optional<Entry> find_entry(Database& database, const std::string& name, Index version) {
  const auto versions = versions_of(database, name);
  if (!versions.empty() && version != 0 && version != versions.back().number) {
    const auto wanted = std::ranges::find(versions, version, &Version::number);
    if (wanted == versions.end()) return std::nullopt;
    return earlier_entry(database, name, *wanted, versions[0].owner);
  }
  auto entry = find_latest(database, name);
  if (!entry) return entry;
  entry->model.bytes =
      std::move(database.query("SELECT model FROM learnwares WHERE name = ?", {name}).at(0)[0]);
  const auto known = database.query("SELECT model FROM checksums WHERE learnware = ?", {name});
  if (!known.empty() && known[0][0] != checksum(entry->model.bytes)) throw_damaged(database, name);
  return entry;
}

std::vector<Entry> read_entries(Database& database, const Filter& filter) {
  if (filter.tags.empty() && filter.names.empty()) return latest_entries(database, nullptr);
  std::map<std::string, std::vector<std::string>> tags;
  for (const auto& row : database.query("SELECT name FROM learnwares")) tags[row[0]];
  for (const auto& row : database.query("SELECT learnware, tag FROM tags")) {
    if (tags.contains(row[0])) tags[row[0]].push_back(row[1]);
  }
  std::map<std::string, Entry> chosen;
  for (const std::string& text : filter.names) {
    const auto named = split_version(text);
    if (!named || tags.contains(text) || !tags.contains(named->first)) continue;
    const auto& [name, version] = *named;
    auto entry = find_entry(database, name, version);
    if (!entry)
      throw DataError(fmt::format("{} has no version {}; its latest is {}", source_of(database, name),
                                  version, versions_of(database, name).back().number));
    if (chosen.contains(name) && chosen[name].details.version.number != version)
      throw InvalidArgument(fmt::format("name one version of '{}' at a time", name));
    entry->model.bytes = {};
    chosen[name] = std::move(*entry);
  }
  for (const auto& [name, own] : tags) {
    if (chosen.contains(name) || !filter.admits(name, own)) continue;
    if (auto entry = find_latest(database, name)) chosen[name] = std::move(*entry);
  }
  std::vector<Entry> found;
  for (auto& [name, entry] : chosen) {
    if (Filter{filter.tags, {}}.admits(name, entry.listing.tags)) found.push_back(std::move(entry));
  }
  return found;
}

void insert_entry(Database& database, const Listing& listing, const ModelFile& model,
                  const Details& details) {
  const std::string spec = pack_spec(listing.spec);
  database.query(
      "INSERT INTO learnwares VALUES (?, ?, ?, ?, ?)",
      {listing.name, listing.description, Database::Blob{spec}, model.format, Database::Blob{model.bytes}});
  database.query("INSERT INTO checksums VALUES (?, ?, ?)",
                 {listing.name, checksum(spec), checksum(model.bytes)});
  const std::string text = details_text(details);
  database.query("INSERT INTO details VALUES (?, ?, ?)", {listing.name, text, checksum(text)});
  for (const std::string& tag : listing.tags)
    database.query("INSERT OR IGNORE INTO tags VALUES (?, ?)", {listing.name, tag});
  insert_version(database, listing.name, details.version);
}

void retire_latest(Database& database, const std::string& name, Notes& notes) {
  Version version = versions_of(database, name).back();
  const auto entry = [&]() -> std::optional<Entry> {
    try {
      return find_entry(database, name, 0);
    } catch (const DataError&) {
      return std::nullopt;
    }
  }();
  if (entry) {
    const auto& [listing, details, model] = *entry;
    if (version.sha256.empty()) version.sha256 = sha256(model.bytes);
    if (details.rows_held.value_or(may_hold_rows(model.format) ? 1 : 0) > 0) {
      notes.add(NoteKind::HoldsRows, fmt::format("version {} stays in the market, and {} made of training "
                                                 "rows; only removing the learnware erases it",
                                                 version.number, details.rows_held ? "is" : "may be"));
    }
    const std::array cells{listing.description,     dump(listing.tags), details_text(details),
                           pack_spec(listing.spec), model.format,       model.bytes};
    database.query("INSERT INTO earlier VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   {name, std::to_string(version.number), joint_checksum(cells), cells[0], cells[1], cells[2],
                    Database::Blob{cells[3]}, cells[4], Database::Blob{cells[5]}});
  }
  // A dropped one keeps its number and its owner.
  insert_version(database, name, version);
  database.query("DELETE FROM learnwares WHERE name = ?", {name});
}

}  // namespace hetra::io
