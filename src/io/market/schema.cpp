#include "io/market/schema.hpp"

#include <fmt/core.h>

#include <array>

#include "io/spec_formats.hpp"

namespace hetra::io {
namespace {

constexpr Index kApplicationId = 0x48455452;  // "HETR"

/// Entry v takes version v to v + 1.
constexpr std::array kMigrations{R"(
CREATE TABLE learnwares (
  name TEXT PRIMARY KEY NOT NULL,
  description TEXT NOT NULL,
  spec TEXT NOT NULL,
  model_format TEXT NOT NULL,
  model BLOB NOT NULL
);
CREATE TABLE tags (
  learnware TEXT NOT NULL REFERENCES learnwares (name) ON DELETE CASCADE,
  tag TEXT NOT NULL,
  PRIMARY KEY (learnware, tag)
);)",
                                 R"(
CREATE TABLE donors (spec BLOB NOT NULL);
CREATE TABLE fits (
  content TEXT NOT NULL,
  settings TEXT NOT NULL,
  fit TEXT NOT NULL,
  PRIMARY KEY (content, settings)
);)"};

}  // namespace

Index market_version(Database& database) {
  if (database.number("PRAGMA application_id") != kApplicationId ||
      database.number("PRAGMA user_version") < 1)
    throw DataError(database.path() + " is not a hetra market");
  const Index version = database.number("PRAGMA user_version");
  if (version > std::ssize(kMigrations)) {
    throw DataError(fmt::format("{} has format version {}, and this hetra reads up to version {}",
                                database.path(), version, kMigrations.size()));
  }
  return version;
}

void upgrade(Database& database) {
  const bool is_blank =
      database.number("PRAGMA schema_version") == 0 && database.number("PRAGMA application_id") == 0;
  for (Index version = is_blank ? 0 : market_version(database); version < std::ssize(kMigrations);
       ++version) {
    database.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 kMigrations[version], kApplicationId, version + 1));
  }
}

void insert_learnware(Database& database, const Listing& listing, const ModelFile& model) {
  database.query("INSERT INTO learnwares VALUES (?, ?, CAST(? AS BLOB), ?, CAST(? AS BLOB))",
                 {listing.name, listing.description, pack_spec(listing.spec), model.format, model.bytes});
  for (const std::string& tag : listing.tags)
    database.query("INSERT OR IGNORE INTO tags VALUES (?, ?)", {listing.name, tag});
}

void throw_unknown(const std::string& market, const std::string& name) {
  throw DataError(fmt::format("{} has no learnware named '{}'", market, name));
}

}  // namespace hetra::io
