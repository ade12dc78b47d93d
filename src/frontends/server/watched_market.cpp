#include "frontends/server/watched_market.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <cstdio>
#include <filesystem>

#include "hetra/io/output_file.hpp"
#include "support/names.hpp"

namespace hetra::server {
namespace {

using std::chrono::milliseconds;

// A search waits this long for a writer, which is enough for a usual commit.
constexpr milliseconds kBrief{100};
constexpr milliseconds kPatient{60'000};
// Of downloads, while the file cannot be written.
constexpr std::size_t kMostUnwritten = 100'000;

}  // namespace

WatchedMarket::WatchedMarket(const std::string& path, bool creates) : path_(std::filesystem::absolute(path)) {
  if (jobs::is_url(path)) throw InvalidArgument("a server needs the market's file, not a URL");
  if (creates && !std::filesystem::exists(path_)) {
    io::OutputFile file(path_);
    file.write(io::MarketWriter(io::MarketBytes()).bytes());
    file.commit();
  }
  refresh(kPatient);
  logger_ = std::jthread([this](const std::stop_token& stop) {
    std::condition_variable_any never;
    while (true) {
      std::unique_lock lock(mutex_);
      if (never.wait_for(lock, stop, std::chrono::seconds(1), [&] { return stop.stop_requested(); })) return;
      lock.unlock();
      write_log(kBrief);
    }
  });
}

WatchedMarket::~WatchedMarket() { write_log(10 * kBrief); }

std::shared_ptr<const WatchedMarket::Moment> WatchedMarket::now(bool waits) {
  const milliseconds patience = waits ? kPatient : kBrief;
  try {
    const std::unique_lock lock(refreshing_, patience);
    if (!lock) throw io::MarketBusy(path_ + " is locked by another program; try again");
    refresh(patience);
  } catch (const io::MarketBusy&) {
    if (waits) throw;
  }
  const std::scoped_lock lock(mutex_);
  return moment_;
}

void WatchedMarket::refresh(milliseconds patience) {
  // A backup that is moved into place is another file.
  struct stat file {};
  if (stat(path_.c_str(), &file) != 0 || file.st_ino != inode_ || !reader_) {
    reader_.reset();
    generation_.reset();
    reader_ = std::make_unique<io::MarketReader>(path_);
    inode_ = file.st_ino;
  }
  reader_->set_patience(patience);
  const Index generation = reader_->generation();
  if (generation == generation_) return;

  Moment next{nullptr, reader_->tokens()};
  std::optional<io::MarketReader::Changes> changes;
  if (generation_) changes = reader_->changes_since(mark_);
  if (changes) {
    auto learnwares = moment_->learnwares;
    if (!changes->names.empty())
      learnwares = std::make_shared<jobs::SearchIndexCache>(
          jobs::with_changes(learnwares->stock(), changes->names, std::move(changes->present.entries)));
    // Donors, or a change that is not in the log, make the counts differ.
    if (std::ssize(learnwares->stock()) == changes->learnwares) {
      next.learnwares = learnwares;
      mark_ = changes->present.mark;
    }
  }
  if (!next.learnwares) {
    io::Catalogue all = reader_->catalogue();
    const std::string mark = all.mark;
    next.learnwares = std::make_shared<jobs::SearchIndexCache>(jobs::stock_of(std::move(all)));
    mark_ = mark;
  }
  generation_ = generation;
  const std::scoped_lock lock(mutex_);
  moment_ = std::make_shared<Moment>(std::move(next));
}

void WatchedMarket::record(std::span<const io::LogEntry> entries) {
  std::unique_lock lock(mutex_);
  if (unwritten_.size() < kMostUnwritten) unwritten_.insert(unwritten_.end(), entries.begin(), entries.end());
  lock.unlock();
  write_log(kBrief);
}

void WatchedMarket::write_log(milliseconds patience) {
  const std::unique_lock turn(logging_, patience);
  std::unique_lock lock(mutex_);
  if (!turn || unwritten_.empty()) return;
  const auto entries = unwritten_;
  lock.unlock();
  try {
    io::add_to_log(path_, entries, patience);
    lock.lock();
    unwritten_.erase(unwritten_.begin(), unwritten_.begin() + std::ssize(entries));
    has_complained_ = false;
  } catch (const io::MarketBusy&) {
    return;
  } catch (const Error& error) {
    if (!std::exchange(has_complained_, true))
      fmt::print(stderr, "hetra: downloads are not being logged: {}\n", printable(error.what()));
  }
}

}  // namespace hetra::server
