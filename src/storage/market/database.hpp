// SQLite with owned handles and exceptions. Values reach SQL only as bound parameters.
#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

namespace hetra::io {

/// Closing it rolls back a transaction that was not committed.
class Database {
 public:
  using Row = std::vector<std::string>;

  using Cells = std::span<const std::string_view>;
  /// Bytes that are not text.
  struct Blob {
    std::string_view bytes;
  };
  using Parameters = std::initializer_list<std::variant<std::string_view, Blob>>;

  /// While it lasts, all queries see the database in the state that the first one saw. They may be nested.
  class Snapshot {
   public:
    explicit Snapshot(Database& database) : database_(database) { database.execute("SAVEPOINT snapshot"); }
    Snapshot(const Snapshot&) = delete;
    Snapshot& operator=(const Snapshot&) = delete;
    ~Snapshot() { sqlite3_exec(database_.connection_.get(), "RELEASE snapshot", nullptr, nullptr, nullptr); }

   private:
    Database& database_;
  };

  Database(const std::string& path, bool create);
  /// A copy of a file's contents, or a blank one. Messages call it by this name.
  static Database in_memory(const std::string& name, std::string_view image = {});

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] bool is_file() const { return !image_size_; }
  /// Of the file, or of the contents that were copied.
  [[nodiscard]] std::uintmax_t stored_bytes() const;
  /// Runs statements without parameters or results.
  void execute(const std::string& script);
  /// Runs one statement, and returns its rows as text.
  std::vector<Row> query(const char* sql, Parameters parameters = {});
  /// The same without keeping them. The cells are valid during the call.
  void for_each_row(const char* sql, Parameters parameters, const std::function<void(Cells)>& visit);
  std::int64_t number(const char* sql) { return std::stoll(query(sql).at(0).at(0)); }
  [[nodiscard]] bool is_in_transaction() const { return sqlite3_get_autocommit(connection_.get()) == 0; }
  bool has_table(std::string_view name);
  /// The bytes of its file.
  [[nodiscard]] std::string image() const;
  /// In place of all that the other holds.
  void copy_to(Database& other) const;
  void set_patience(int milliseconds) { sqlite3_busy_timeout(connection_.get(), milliseconds); }
  /// It changes when another connection commits.
  std::int64_t generation() { return number("PRAGMA data_version"); }

  /// Returns read(a database that is in one state). A lock would make writers wait for as long as this
  /// process is stopped. So a large file is read without one, and the result stands if nobody has written
  /// meanwhile.
  template <class Read>
  auto reading(const Read& read) {
    for (int attempt = 0; attempt < 2 && locks_for_long(); ++attempt) {
      const auto before = stamp();
      try {
        Database own = unlocked();
        auto found = read(own);
        if (stamp() == before) return found;
      } catch (const std::exception&) {
        if (stamp() == before) throw;
      }
    }
    const Snapshot snapshot(*this);
    return read(*this);
  }

 private:
  Database() = default;

  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };

  void open(const std::string& name, int flags);
  [[nodiscard]] std::string header() const;
  [[nodiscard]] bool locks_for_long() const;
  /// It changes with each commit, and with a change that was written and rolled back.
  std::pair<std::string, std::filesystem::file_time_type> stamp();
  [[nodiscard]] Database unlocked() const;
  void configure();
  void check(int status, int expected = SQLITE_OK) const;

  std::string path_;
  std::optional<std::size_t> image_size_;
  std::unique_ptr<sqlite3, Close> connection_;
};

}  // namespace hetra::io
