// The market's side of each route.
#pragma once

#include <array>
#include <atomic>
#include <mutex>

#include "hetra/io/http.hpp"
#include "jobs/market/matching.hpp"

namespace hetra::server {

struct UploadSettings : jobs::AddSettings {
  std::string format;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that
  void declare(jobs::Options& options);
};

struct RemovalSettings {
  std::string name;

  void declare(jobs::Options& options);
  void validate() const {}
};

struct OutlineSettings {
  jobs::ListSettings among;
  std::string target;
  bool has_labels = false;

  void declare(jobs::Options& options);
  void validate() const {}
};

struct QuerySettings {
  jobs::SearchSettings search;
  bool has_labels = false;
  bool wants_points = false;

  void declare(jobs::Options& options);
  void validate() const;
};

/// Its calls may run side by side, and throw what the jobs throw.
class MarketHandlers {
 public:
  /// Reads the market once, so that a file which is none is refused now.
  MarketHandlers(const std::string& path, bool creates);

  io::HttpResponse list(const Context& context, const io::HttpRequest& request);
  io::HttpResponse add(const Context& context, const io::HttpRequest& request);
  io::HttpResponse remove(const Context& context, const io::HttpRequest& request);
  io::HttpResponse columns(const Context& context, const io::HttpRequest& request);
  io::HttpResponse search(const Context& context, const io::HttpRequest& request);
  io::HttpResponse match(const Context& context, const io::HttpRequest& request);
  io::HttpResponse bundle(const Context& context, const io::HttpRequest& request);

  /// With "the market" for the file's path, which is the server's own affair.
  [[nodiscard]] std::string without_path(std::string text) const;

 private:
  /// It changes whenever anyone changes the file.
  using Stamp = std::array<std::int64_t, 5>;

  [[nodiscard]] Stamp stamp() const;
  /// With the search indices of the file as it is now.
  std::shared_ptr<jobs::Market> market();
  /// Calls respond(matching, its JSON) with a search's result.
  template <class Respond>
  io::HttpResponse searching(const Context& context, const io::HttpRequest& request, const Respond& respond);

  std::string path_;
  std::atomic<std::int64_t> changes_ = 0;  ///< this server's own, which a coarse clock could hide
  std::mutex refreshing_;
  Stamp stamp_{};
  std::shared_ptr<jobs::SearchIndexCache> index_cache_;
};

}  // namespace hetra::server
