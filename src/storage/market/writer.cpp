#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "files/utf8.hpp"
#include "hetra/io/output_file.hpp"
#include "storage/market/accounts.hpp"
#include "storage/market/details.hpp"
#include "storage/market/entries.hpp"

namespace hetra::io {

namespace {

/// The files that this process has left sound. Checking one reads all of it, which would make many additions
/// take a quadratic time, so that is done again only once something else has touched it.
class SoundFiles {
 public:
  bool contains(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    const auto found = stamps_.find(path);
    return found != stamps_.end() && found->second && found->second == stamp_of(path);
  }
  void add(const std::string& path) {
    const std::scoped_lock lock(mutex_);
    stamps_[path] = stamp_of(path);
  }

 private:
  using Stamp = std::optional<std::tuple<ino_t, off_t, time_t, long>>;

  static Stamp stamp_of(const std::string& path) {
    struct stat file {};
    return stat(path.c_str(), &file) == 0
               ? Stamp({file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec})
               : Stamp();
  }

  std::mutex mutex_;
  std::map<std::string, Stamp> stamps_;
};

SoundFiles& sound_files() {
  static SoundFiles files;
  return files;
}

}  // namespace

struct MarketWriter::State {
  std::string path;
  std::optional<std::string> image;  ///< of a market in memory
  Site site;
  std::optional<Database> database;
  bool is_spoilt = false;  ///< by half a change
  bool has_erased = false;

  void require(Role role, const std::string& deed) const {
    if (site.role < role) throw NotAllowed(fmt::format("'{}' may not {}", site.name, deed));
  }

  /// `versions` are the learnware's.
  void require_own(const std::string& name, const std::vector<Version>& versions) const {
    require(Role::Writer, "change the market");
    if (!versions.empty() && versions[0].owner != site.name)
      require(Role::Admin, fmt::format("change '{}', which belongs to '{}'", name, versions[0].owner));
    // It would hide that version of another's learnware.
    if (split_version(name))
      require(Role::Admin, "use a name that ends in @ and a number, as a version's does");
  }

  /// Makes the whole change with its entry in the log, or none of it.
  void change(const char* action, const std::string& name, Index version,
              const std::function<void(Database&)>& edit) {
    Database& opened = begin(false);
    is_spoilt = true;
    opened.execute("SAVEPOINT change");
    try {
      edit(opened);
      append_to_log(opened, {time_now(), site.name, action, name, version});
    } catch (const Error&) {
      // A fault of a disk may have ended the whole transaction, and the writer then stays spoilt.
      if (!opened.is_in_transaction()) throw;
      opened.execute("ROLLBACK TO change; RELEASE change");
      is_spoilt = false;
      throw;
    }
    opened.execute("RELEASE change");
    is_spoilt = false;
  }

  /// The file is opened late, so that bad input does not leave a new, empty market behind.
  Database& begin(bool create) {
    if (is_spoilt) throw DataError("an earlier change to " + path + " failed, so none is made");
    if (database) return *database;
    if (!image) require_writable(path);
    if (create && !image) create_if_absent(path);
    Database opened = image ? Database::in_memory(path, *image) : Database(path, create);
    opened.execute("BEGIN IMMEDIATE");
    if (!create || opened.stored_bytes() > 0) market_version(opened);
    // A file's stamp can miss a change within the clock's tick, and a small one is quickly read.
    constexpr std::uintmax_t kAlwaysChecked = 1 << 20;
    if (image || opened.stored_bytes() < kAlwaysChecked || !sound_files().contains(path))
      require_sound(opened, "PRAGMA quick_check(1)");
    upgrade(opened);
    add_accounts(opened);
    mark_as_bundle(opened, false);
    return database.emplace(std::move(opened));
  }
};

MarketWriter::MarketWriter(const std::string& market, Site site)
    : state_(std::make_unique<State>(State{market, std::nullopt, std::move(site)})) {}
MarketWriter::MarketWriter(const MarketBytes& market)
    : state_(std::make_unique<State>(
          State{market.name, market.bytes.empty() ? empty_market() : std::string(market.bytes)})) {}
MarketWriter::~MarketWriter() = default;

Addition MarketWriter::add(const Context& context, const Listing& listing, const ModelFile& model,
                           bool replace, const Details& details) {
  if (listing.name.empty()) throw InvalidArgument("a learnware needs a name");
  if (!is_utf8(listing.name) || !is_utf8(listing.description) ||
      !std::all_of(listing.tags.begin(), listing.tags.end(), is_utf8)) {
    throw InvalidArgument("the name, the description and the tags must be UTF-8 text");
  }
  Addition added = admit(context, listing.spec, model, details);
  const Listing checked{listing.name, listing.description, listing.tags, added.spec};
  if (!std::all_of(checked.spec.columns.begin(), checked.spec.columns.end(), is_utf8))
    throw InvalidArgument("the columns' names must be UTF-8 text");
  details_text(added.details);  // it refuses what is not UTF-8, before the market is touched
  const std::string digest = sha256(model.bytes);
  const auto versions = versions_of(state_->begin(true), listing.name);
  if (!replace && !versions.empty()) {
    throw DataError(fmt::format("{} already has a learnware named '{}'; replace it or choose another name",
                                state_->path, listing.name));
  }
  state_->require_own(listing.name, versions);
  added.details.version = {versions.empty() ? 1 : versions.back().number + 1, state_->site.name, time_now(),
                           digest};
  added.details.owner = versions.empty() ? state_->site.name : versions[0].owner;
  state_->change("add", listing.name, added.details.version.number, [&](Database& database) {
    database.execute("DELETE FROM fits");
    if (!versions.empty()) retire_latest(database, listing.name, added.notes);
    insert_entry(database, checked, model, added.details);
  });
  return added;
}

void MarketWriter::remove(const std::string& name) {
  const auto versions = versions_of(state_->begin(false), name);
  if (versions.empty()) throw_unknown(state_->path, name);
  state_->require_own(name, versions);
  state_->change("remove", name, 0, [&](Database& database) {
    database.execute("DELETE FROM fits");
    database.query("DELETE FROM learnwares WHERE name = ?", {name});
    database.query("DELETE FROM earlier WHERE learnware = ?", {name});
    database.query("DELETE FROM versions WHERE learnware = ?", {name});
  });
  state_->has_erased = true;
}

std::string MarketWriter::add_token(const Site& site) {
  state_->require(Role::Admin, "add tokens");
  require_token_name(site);
  state_->begin(true);
  std::string token;
  state_->change("token-add", site.name, 0,
                 [&](Database& database) { token = insert_token(database, site); });
  return token;
}

void MarketWriter::revoke_token(const std::string& name) {
  state_->require(Role::Admin, "revoke tokens");
  state_->change("token-revoke", name, 0, [&](Database& database) { erase_token(database, name); });
}

void MarketWriter::commit() {
  if (!state_->database) return;
  Database& database = state_->begin(false);
  database.execute("COMMIT");
  // A market with a write-ahead log would keep what was erased until its next checkpoint.
  if (std::exchange(state_->has_erased, false))
    database.execute("PRAGMA busy_timeout = 200; PRAGMA wal_checkpoint(TRUNCATE)");
  if (state_->image) state_->image = database.image();
  state_->database.reset();
  if (!state_->image) sound_files().add(state_->path);
}

// One more row does not warrant a check of the whole file.
void add_to_log(const std::string& market, std::span<const LogEntry> entries,
                std::chrono::milliseconds patience) {
  require_writable(market);
  Database database(market, false);
  database.set_patience(static_cast<int>(patience.count()));
  database.execute("BEGIN IMMEDIATE");
  const bool was_sound = sound_files().contains(market);
  market_version(database);
  upgrade(database);
  add_accounts(database);
  for (const LogEntry& entry : entries) append_to_log(database, entry);
  database.execute("COMMIT");
  if (was_sound) sound_files().add(market);
}

const std::string& MarketWriter::bytes() const {
  const auto& image = state_->image;
  if (!image) throw InvalidArgument(state_->path + " is a file; a MarketReader gives its bytes");
  return *image;
}

}  // namespace hetra::io
