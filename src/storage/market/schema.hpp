// The tables of a market file. docs/reference/files.md describes them.
#pragma once

#include "hetra/io/market_file.hpp"
#include "storage/market/database.hpp"

namespace hetra::io {

/// The market's format version. Any other database, or a market that is too old or too new, is a DataError.
Index market_version(Database& database);

/// Makes a blank database or an older market a current one, inside the caller's transaction.
void upgrade(Database& database);

/// A bundle may be replaced by the next search, until somebody changes it as a market.
void mark_as_bundle(Database& database, bool is_bundle);

/// The tables that no bundle has: of the earlier versions, the tokens and the log.
void add_accounts(Database& database);

/// The specification with the model's inputs as its columns, once the model has answered for its points.
learnware::Spec checked_against(const Context& context, learnware::Spec spec, const ModelFile& file,
                                const ModelOptions& options);

/// That check, and those that only a new learnware must pass. It completes the details from the model.
Addition admit(const Context& context, const learnware::Spec& spec, const ModelFile& file,
               const Details& details);

[[noreturn]] void throw_unknown(const std::string& market, const std::string& name);

constexpr Index kDetailsVersion = 4;

/// CRC-32, in hexadecimal.
std::string checksum(std::string_view bytes);

/// Runs one of SQLite's checks of the file's structure.
void require_sound(Database& database, const char* pragma);

/// The contents of its file.
std::string empty_market();

/// Makes an empty market appear whole, so that a writer who is killed cannot leave a file that is none.
void create_if_absent(const std::string& path);

}  // namespace hetra::io
