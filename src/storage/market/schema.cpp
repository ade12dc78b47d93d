#include "storage/market/schema.hpp"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "hetra/io/output_file.hpp"

namespace hetra::io {
namespace {

constexpr Index kApplicationId = 0x48455452;  // "HETR"
/// That of the first release.
constexpr Index kOldestVersion = 3;

/// The first entry makes a market of `kOldestVersion`, and each other one makes that the next version.
constexpr std::array kMigrations{
    R"(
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
);
CREATE TABLE donors (spec BLOB NOT NULL);
CREATE TABLE fits (
  content TEXT NOT NULL,
  settings TEXT NOT NULL,
  fit TEXT NOT NULL,
  PRIMARY KEY (content, settings)
);
CREATE TABLE checksums (
  learnware TEXT PRIMARY KEY NOT NULL REFERENCES learnwares (name) ON DELETE CASCADE,
  spec TEXT NOT NULL,
  model TEXT NOT NULL
);)",
    R"(
CREATE TABLE details (
  learnware TEXT PRIMARY KEY NOT NULL REFERENCES learnwares (name) ON DELETE CASCADE,
  details TEXT NOT NULL,
  checksum TEXT NOT NULL
);)",
    "/* Details gain rows_held, and specifications and SVMs are of version 3. `upgrade` adds the versions. "
    "*/"};
constexpr Index kNewestVersion = kOldestVersion + std::ssize(kMigrations) - 1;

}  // namespace

std::string checksum(std::string_view bytes) {
  return fmt::format("{:08x}", crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

void require_sound(Database& database, const char* pragma) {
  std::string verdict = database.query(pragma).at(0).at(0);
  std::replace(verdict.begin(), verdict.end(), '\n', ' ');
  if (verdict != "ok") throw DataError(fmt::format("{} is damaged: {}", database.path(), verdict));
}

std::string empty_market() {
  Database empty = Database::in_memory("a new market");
  upgrade(empty);
  return empty.image();
}

void create_if_absent(const std::string& path) {
  // OutputFile gives the first two meanings of its own. SQLite creates those.
  if (path == "-" || path.ends_with(".gz") || path.empty() || std::filesystem::is_symlink(path) ||
      std::filesystem::exists(path))
    return;
  OutputFile file(path);
  file.write(empty_market());
  file.commit_unless_present();
}

Index market_version(Database& database) {
  const Database::Snapshot snapshot(database);  // in which no writer is halfway through a page
  if (database.number("PRAGMA application_id") != kApplicationId ||
      database.number("PRAGMA user_version") < 1)
    throw DataError(database.path() + " is not a hetra market");
  const Index version = database.number("PRAGMA user_version");
  if (version < kOldestVersion) {
    throw DataError(
        fmt::format("{} has format version {}, which no release wrote; add its learnwares to a new market",
                    database.path(), version));
  }
  if (version > kNewestVersion) {
    throw DataError(fmt::format("{} has format version {}, and this hetra reads up to version {}",
                                database.path(), version, kNewestVersion));
  }
  // SQLite reads what is missing of the last page as zeros.
  if (database.stored_bytes() % database.number("PRAGMA page_size") != 0)
    throw DataError(database.path() + " is cut off");
  return version;
}

void mark_as_bundle(Database& database, bool is_bundle) {
  database.execute(is_bundle ? "CREATE TABLE bundle (unused)" : "DROP TABLE IF EXISTS bundle");
}

bool is_market(const std::string& path) {
  // SQLite's header has its count of changes at byte 24, and the application's number at byte 68.
  std::string header(72, '\0');
  std::ifstream(path, std::ios::binary).read(header.data(), std::ssize(header));
  if (!header.starts_with("SQLite format 3") || !header.ends_with("HETR")) return false;
  try {
    Database database(path, false);
    const Database::Snapshot snapshot(database);
    if (database.has_table("bundle")) return false;
    // Version 3 has no such mark. Its bundles have donors, or have not changed since they were written.
    if (market_version(database) >= kDetailsVersion) return true;
    return header.substr(24, 4) != std::string(4, '\0') &&
           database.number("SELECT count(*) FROM donors") == 0;
  } catch (const DataError&) {
    return true;  // one that cannot be read is still somebody's market
  }
}

void upgrade(Database& database) {
  const bool is_blank =
      database.number("PRAGMA schema_version") == 0 && database.number("PRAGMA application_id") == 0;
  const Index first = is_blank ? kOldestVersion : market_version(database) + 1;
  for (Index version = first; version <= kNewestVersion; ++version) {
    database.execute(fmt::format("{} PRAGMA application_id = {}; PRAGMA user_version = {}",
                                 kMigrations.at(version - kOldestVersion), kApplicationId, version));
  }
  database.execute(R"(
CREATE TABLE IF NOT EXISTS versions (
  learnware TEXT NOT NULL,
  version INTEGER NOT NULL,
  owner TEXT NOT NULL,
  added TEXT NOT NULL,
  sha256 TEXT NOT NULL,
  PRIMARY KEY (learnware, version)
) WITHOUT ROWID;)");
}

void add_accounts(Database& database) {
  database.execute(R"(
CREATE TABLE IF NOT EXISTS earlier (
  learnware TEXT NOT NULL,
  version INTEGER NOT NULL,
  checksum TEXT NOT NULL,
  description TEXT NOT NULL,
  tags TEXT NOT NULL,
  details TEXT NOT NULL,
  spec BLOB NOT NULL,
  model_format TEXT NOT NULL,
  model BLOB NOT NULL,
  PRIMARY KEY (learnware, version)
);
CREATE TABLE IF NOT EXISTS tokens (
  name TEXT PRIMARY KEY NOT NULL,
  role TEXT NOT NULL,
  added TEXT NOT NULL,
  sha256 TEXT NOT NULL
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS log (
  id INTEGER PRIMARY KEY,
  time TEXT NOT NULL,
  who TEXT NOT NULL,
  action TEXT NOT NULL,
  name TEXT NOT NULL,
  version INTEGER NOT NULL
);)");
}

void throw_unknown(const std::string& market, const std::string& name) {
  throw DataError(fmt::format("{} has no learnware named '{}'", market, name));
}

}  // namespace hetra::io
