// A market's tokens and its log. The caller holds a snapshot or a transaction.
#pragma once

#include "storage/market/schema.hpp"

namespace hetra::io {

std::vector<TokenRecord> read_tokens(Database& database);
void require_token_name(const Site& site);
/// Returns the token.
std::string insert_token(Database& database, const Site& site);
void erase_token(Database& database, const std::string& name);

std::vector<LogEntry> read_log(Database& database, Index last);
void append_to_log(Database& database, const LogEntry& entry);

/// It names the log's last entry, by its place and its contents.
std::string log_mark(Database& database);
/// The learnwares that were added or removed after that entry, in order. None if the log does not have it.
std::optional<std::vector<std::string>> changed_since(Database& database, const std::string& mark);

}  // namespace hetra::io
