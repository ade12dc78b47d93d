// A market's file as a server follows it, whoever changes it.
#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "jobs/market/search_index.hpp"

namespace hetra::server {

/// Its calls may run side by side.
class WatchedMarket {
 public:
  struct Moment {
    std::shared_ptr<jobs::SearchIndexCache> learnwares;
    std::vector<io::TokenRecord> tokens;
  };

  /// Reads the market, so that a file which is none is refused now.
  WatchedMarket(const std::string& path, bool creates);
  WatchedMarket(const WatchedMarket&) = delete;
  WatchedMarket& operator=(const WatchedMarket&) = delete;
  ~WatchedMarket();

  /// It is absolute, so that it cannot be mistaken for part of a message.
  [[nodiscard]] const std::string& path() const { return path_; }
  /// As the file is now. If another program keeps it locked, this gives the last known moment, unless it
  /// `waits`.
  std::shared_ptr<const Moment> now(bool waits = false);
  /// Adds to the log: at once, or else as soon as the file is free.
  void record(std::span<const io::LogEntry> entries);

 private:
  void refresh(std::chrono::milliseconds patience);
  void write_log(std::chrono::milliseconds patience);

  std::string path_;
  std::timed_mutex refreshing_;
  std::unique_ptr<io::MarketReader> reader_;
  std::uint64_t inode_ = 0;
  std::optional<Index> generation_;
  std::string mark_;

  std::mutex mutex_;  ///< of these two
  std::shared_ptr<const Moment> moment_;
  std::vector<io::LogEntry> unwritten_;
  std::timed_mutex logging_;
  bool has_complained_ = false;
  std::jthread logger_;
};

}  // namespace hetra::server
