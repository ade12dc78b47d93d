// A market's learnwares and their versions. The caller holds a snapshot or a transaction.
#pragma once

#include "storage/market/schema.hpp"

namespace hetra::io {

/// "'name' in market.db"
std::string source_of(const Database& database, const std::string& name);

/// Without their models, by name. A version that the filter names stands in for the latest.
std::vector<Entry> read_entries(Database& database, const Filter& filter);

/// The latest version, without its model; none if there is no such learnware.
std::optional<Entry> find_latest(Database& database, const std::string& name);

/// With its model. The version 0 is the latest.
std::optional<Entry> find_entry(Database& database, const std::string& name, Index version);

/// From the first on; none if there is no such learnware. One from before markets had them lacks its digest.
std::vector<Version> versions_of(Database& database, const std::string& name);

/// "name@2" as its two parts; none for any other text.
std::optional<std::pair<std::string, Index>> split_version(const std::string& text);

/// As the latest version, of which there must be no other.
void insert_entry(Database& database, const Listing& listing, const ModelFile& model, const Details& details);

/// Makes the latest version an earlier one. One that is damaged is dropped.
void retire_latest(Database& database, const std::string& name, Notes& notes);

}  // namespace hetra::io
