#include "storage/market/accounts.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sodium.h>

#include <algorithm>

#include "files/utf8.hpp"
#include "support/names.hpp"

namespace hetra::io {
namespace {

using Digest = std::array<unsigned char, crypto_hash_sha256_BYTES>;

std::string in_hexadecimal(const Digest& bytes) { return fmt::format("{:02x}", fmt::join(bytes, "")); }

std::string mark_of(const std::vector<Database::Row>& rows) {
  return rows.empty() ? "0" : fmt::format("{}", fmt::join(rows[0], " "));
}

}  // namespace

std::string sha256(std::string_view bytes) {
  Digest digest{};
  crypto_hash_sha256(digest.data(), reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  return in_hexadecimal(digest);
}

std::string time_now() { return fmt::format("{:%FT%TZ}", fmt::gmtime(std::time(nullptr))); }

std::vector<TokenRecord> read_tokens(Database& database) {
  std::vector<TokenRecord> found;
  if (!database.has_table("tokens")) return found;
  for (const auto& row : database.query("SELECT name, role, added, sha256 FROM tokens ORDER BY name")) {
    const auto* const role = std::ranges::find(kRoleNames, row[1]);
    if (role == kRoleNames.end())
      throw DataError(fmt::format("the token '{}' in {} is damaged", row[0], database.path()));
    found.push_back({{row[0], static_cast<Role>(role - kRoleNames.begin())}, row[2], row[3]});
  }
  return found;
}

void require_token_name(const Site& site) {
  if (site.name.empty() || !is_utf8(site.name) || printable(site.name) != site.name)
    throw InvalidArgument("a token needs a name, which is text without control characters");
  if (folded(site.name) == kAdminName && site.role != Role::Admin)
    throw InvalidArgument(fmt::format("only an admin's token may be named '{}'", site.name));
}

std::string insert_token(Database& database, const Site& site) {
  for (const TokenRecord& other : read_tokens(database)) {
    // A name that has been revoked is free for its site's next token.
    if (folded(other.site.name) == folded(site.name) &&
        (!other.sha256.empty() || other.site.name != site.name))
      throw DataError(fmt::format("{} already has a token named '{}'; {}choose another name", database.path(),
                                  other.site.name,
                                  other.site.name == site.name ? "revoke it first, or " : ""));
  }
  if (sodium_init() < 0) throw DataError("the system gives no random numbers for a token");
  // With so many random bits, a plain digest cannot be searched.
  Digest secret{};
  randombytes_buf(secret.data(), secret.size());
  const std::string token = in_hexadecimal(secret);
  database.query("INSERT OR REPLACE INTO tokens VALUES (?, ?, ?, ?)",
                 {site.name, name_of(site.role), time_now(), sha256(token)});
  return token;
}

void erase_token(Database& database, const std::string& name) {
  database.query("UPDATE tokens SET sha256 = '' WHERE name = ? AND sha256 != ''", {name});
  if (database.number("SELECT changes()") == 0)
    throw DataError(fmt::format("{} has no token named '{}'", database.path(), name));
}

std::vector<LogEntry> read_log(Database& database, Index last) {
  std::vector<LogEntry> found;
  if (!database.has_table("log")) return found;
  for (const auto& row :
       database.query("SELECT time, who, action, name, version FROM log ORDER BY id DESC LIMIT ?",
                      {std::to_string(last > 0 ? last : -1)}))
    found.push_back({row[0], row[1], row[2], row[3], std::strtoll(row[4].c_str(), nullptr, 10)});
  std::ranges::reverse(found);
  return found;
}

void append_to_log(Database& database, const LogEntry& entry) {
  database.query("INSERT INTO log VALUES (NULL, ?, ?, ?, ?, ?)",
                 {entry.time, entry.who, entry.action, entry.name, std::to_string(entry.version)});
}

std::string log_mark(Database& database) {
  return database.has_table("log") ? mark_of(database.query("SELECT * FROM log ORDER BY id DESC LIMIT 1"))
                                   : "0";
}

std::optional<std::vector<std::string>> changed_since(Database& database, const std::string& mark) {
  const std::string id = mark.substr(0, mark.find(' '));
  if (!database.has_table("log") || mark_of(database.query("SELECT * FROM log WHERE id = ?", {id})) != mark)
    return std::nullopt;
  std::vector<std::string> names;
  for (const auto& row : database.query(
           "SELECT DISTINCT name FROM log WHERE id > ? AND action IN ('add', 'remove') ORDER BY name", {id}))
    names.push_back(row[0]);
  return names;
}

}  // namespace hetra::io
