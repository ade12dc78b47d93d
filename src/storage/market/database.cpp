#include "storage/market/database.hpp"

#include <fmt/core.h>

#include <cstring>
#include <filesystem>

#include "hetra/io/market_file.hpp"
#include "support/memory.hpp"

namespace hetra::io {
namespace {

constexpr int kWaitMilliseconds = 60'000;
// In a file's header: two bytes that tell the kind of journal, and the end of its count of commits.
constexpr int kModePlace = 18, kWriteAhead = 2, kCounterEnd = 28;

}  // namespace

Database::Database(const std::string& path, bool create) : path_(path) {
  if (path.empty()) throw InvalidArgument("the market needs a file name");
  // The path is made absolute because SQLite gives ":memory:" and "file:" meanings of their own. A reader
  // also asks to write, so that it can undo what a killed writer left; SQLite settles for less if it must.
  open(std::filesystem::absolute(path), SQLITE_OPEN_READWRITE | (create ? SQLITE_OPEN_CREATE : 0));
}

void Database::open(const std::string& name, int flags) {
  sqlite3* connection = nullptr;
  const int status = sqlite3_open_v2(name.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  if (status == SQLITE_CANTOPEN)
    throw DataError(
        fmt::format("cannot open {}: {}", path_, std::strerror(sqlite3_system_errno(connection))));
  check(status);
  configure();
}

// Through SQLite's own descriptor, since closing another would drop this process's locks.
std::string Database::header() const {
  std::string bytes(kCounterEnd, '\0');
  sqlite3_file* file = nullptr;
  sqlite3_file_control(connection_.get(), "main", SQLITE_FCNTL_FILE_POINTER, static_cast<void*>(&file));
  if (file != nullptr && file->pMethods != nullptr) file->pMethods->xRead(file, bytes.data(), kCounterEnd, 0);
  return bytes;
}

// With a write-ahead log, readers hold nobody up.
bool Database::locks_for_long() const {
  constexpr std::uintmax_t kQuicklyRead = 1 << 20;
  return is_file() && stored_bytes() > kQuicklyRead && header()[kModePlace] != kWriteAhead;
}

std::pair<std::string, std::filesystem::file_time_type> Database::stamp() {
  std::error_code removed;
  const auto read = [&] { return std::pair(header(), std::filesystem::last_write_time(path_, removed)); };
  // A writer has a journal for as long as the file is between two states.
  const char* journal = sqlite3_filename_journal(sqlite3_db_filename(connection_.get(), "main"));
  if (!std::filesystem::exists(journal, removed)) {
    auto found = read();
    if (!std::filesystem::exists(journal, removed)) return found;
  }
  const Snapshot snapshot(*this);
  generation();  // takes the lock, and undoes what a killed writer has left
  return read();
}

Database Database::unlocked() const {
  std::string uri = "file:";
  for (const unsigned char byte : std::string_view(sqlite3_db_filename(connection_.get(), "main")))
    uri += fmt::format("%{:02x}", byte);
  Database database;
  database.path_ = path_;
  database.open(uri + "?immutable=1", SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
  return database;
}

bool Database::has_table(std::string_view name) {
  return !query("SELECT 1 FROM sqlite_master WHERE name = ?", {name}).empty();
}

void Database::configure() {
  sqlite3* connection = connection_.get();
  sqlite3_busy_timeout(connection, kWaitMilliseconds);
  // A stranger's file could hide a query without end in either.
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(connection, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  execute(
      "PRAGMA cell_size_check = ON; PRAGMA trusted_schema = OFF; PRAGMA foreign_keys = ON; PRAGMA "
      "secure_delete = ON");
}

void Database::execute(const std::string& script) {
  check(sqlite3_exec(connection_.get(), script.c_str(), nullptr, nullptr, nullptr));
}

Database Database::in_memory(const std::string& name, std::string_view image) {
  Database database;
  database.path_ = name;
  sqlite3* connection = nullptr;
  const int status = sqlite3_open(":memory:", &connection);
  database.connection_.reset(connection);
  database.check(status);
  database.image_size_ = image.size();
  if (!image.empty()) {
    auto* copy = static_cast<unsigned char*>(sqlite3_malloc64(image.size()));
    if (copy == nullptr) throw std::bad_alloc();
    std::memcpy(copy, image.data(), image.size());
    // A copy can have no write-ahead log.
    if (image.size() > kCounterEnd && copy[kModePlace] == kWriteAhead)
      copy[kModePlace] = copy[kModePlace + 1] = 1;
    database.check(sqlite3_deserialize(connection, "main", copy, std::ssize(image), std::ssize(image),
                                       SQLITE_DESERIALIZE_FREEONCLOSE | SQLITE_DESERIALIZE_RESIZEABLE));
  }
  database.configure();
  return database;
}

std::uintmax_t Database::stored_bytes() const {
  if (image_size_) return *image_size_;
  std::error_code removed;
  const std::uintmax_t bytes = std::filesystem::file_size(path_, removed);
  return removed ? 0 : bytes;
}

std::string Database::image() const {
  sqlite3_int64 size = 0;
  const std::unique_ptr<unsigned char, decltype(&sqlite3_free)> bytes(
      sqlite3_serialize(connection_.get(), "main", &size, 0), sqlite3_free);
  if (!bytes) throw std::bad_alloc();
  return {bytes.get(), bytes.get() + size};
}

void Database::copy_to(Database& other) const {
  sqlite3_backup* backup = sqlite3_backup_init(other.connection_.get(), "main", connection_.get(), "main");
  if (backup == nullptr) return other.check(sqlite3_errcode(other.connection_.get()));
  const int status = sqlite3_backup_step(backup, -1);
  sqlite3_backup_finish(backup);
  other.check(status, SQLITE_DONE);
}

std::vector<Database::Row> Database::query(const char* sql, Parameters parameters) {
  std::vector<Row> rows;
  for_each_row(sql, parameters, [&](Cells cells) { rows.emplace_back(cells.begin(), cells.end()); });
  return rows;
}

void Database::for_each_row(const char* sql, Parameters parameters, const std::function<void(Cells)>& visit) {
  sqlite3_stmt* statement = nullptr;
  check(sqlite3_prepare_v2(connection_.get(), sql, -1, &statement, nullptr));
  const std::unique_ptr<sqlite3_stmt, Close> owner(statement);
  int place = 0;
  for (const auto& parameter : parameters) {
    const auto* blob = std::get_if<Blob>(&parameter);
    const std::string_view bytes = blob != nullptr ? blob->bytes : std::get<std::string_view>(parameter);
    // SQLite takes a null pointer for NULL.
    const char* data = bytes.empty() ? "" : bytes.data();
    ++place;
    check(blob != nullptr ? sqlite3_bind_blob64(statement, place, data, bytes.size(), nullptr)
                          : sqlite3_bind_text64(statement, place, data, bytes.size(), nullptr, SQLITE_UTF8));
  }
  std::vector<std::string_view> cells(sqlite3_column_count(statement));
  int status = SQLITE_OK;
  while ((status = sqlite3_step(statement)) == SQLITE_ROW) {
    for (int column = 0; column < std::ssize(cells); ++column) {
      const auto* bytes = static_cast<const char*>(sqlite3_column_type(statement, column) == SQLITE_BLOB
                                                       ? sqlite3_column_blob(statement, column)
                                                       : sqlite3_column_text(statement, column));
      cells[column] = {bytes, bytes + sqlite3_column_bytes(statement, column)};
    }
    visit(cells);
  }
  check(status, SQLITE_DONE);
}

void Database::check(int status, int expected) const {
  if (status == SQLITE_NOMEM) throw shortage("what " + path_ + " holds", "keep smaller models in it");
  if (status == SQLITE_BUSY) throw MarketBusy(path_ + " is locked by another program; try again");
  if (status != expected)
    throw DataError(fmt::format("cannot use {} as a market: {}", path_, sqlite3_errmsg(connection_.get())));
}

}  // namespace hetra::io
