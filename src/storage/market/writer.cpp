#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <optional>

#include "files/utf8.hpp"
#include "hetra/io/output_file.hpp"
#include "storage/market/details.hpp"
#include "storage/market/schema.hpp"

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
  std::optional<Database> database;
  bool is_spoilt = false;  ///< by half an addition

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
    opened.execute("DELETE FROM fits");
    mark_as_bundle(opened, false);
    return database.emplace(std::move(opened));
  }
};

MarketWriter::MarketWriter(const std::string& market) : state_(std::make_unique<State>(State{market})) {}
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
  Database& database = state_->begin(true);
  if (!replace && !database.query("SELECT 1 FROM learnwares WHERE name = ?", {listing.name}).empty()) {
    throw DataError(fmt::format("{} already has a learnware named '{}'; replace it or choose another name",
                                state_->path, listing.name));
  }
  state_->is_spoilt = true;
  database.execute("SAVEPOINT addition");
  try {
    database.query("DELETE FROM learnwares WHERE name = ?", {listing.name});
    insert_learnware(database, checked, model, added.details);
  } catch (const Error&) {
    // A fault of a disk may have ended the whole transaction.
    if (!state_->image) throw;
    database.execute("ROLLBACK TO addition");
    state_->is_spoilt = false;
    throw;
  }
  database.execute("RELEASE addition");
  state_->is_spoilt = false;
  return added;
}

void MarketWriter::remove(const std::string& name) {
  Database& database = state_->begin(false);
  database.query("DELETE FROM learnwares WHERE name = ?", {name});
  if (database.number("SELECT changes()") == 0) throw_unknown(state_->path, name);
}

void MarketWriter::commit() {
  if (!state_->database) return;
  Database& database = state_->begin(false);
  database.execute("COMMIT");
  if (state_->image) state_->image = database.image();
  state_->database.reset();
  if (!state_->image) sound_files().add(state_->path);
}

const std::string& MarketWriter::bytes() const {
  const auto& image = state_->image;
  if (!image) throw InvalidArgument(state_->path + " is a file; a MarketReader gives its bytes");
  return *image;
}

}  // namespace hetra::io
