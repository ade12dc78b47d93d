// Takes a request from its headers to its response: who may ask, how much, and for how long.
#pragma once

#include "frontends/server/routes.hpp"
#include "frontends/server/turns.hpp"

namespace hetra::server {

class Service final : public io::HttpService {
 public:
  Service(const std::string& market, const ServeSettings& settings, ContextOptions hardware);

  [[nodiscard]] io::HttpListening listening() const;
  [[nodiscard]] std::string url(int port) const;
  /// Who may do what, in a sentence.
  [[nodiscard]] std::string terms();

  std::unique_ptr<io::HttpExchange> begin(const io::HttpRequest& headers) override;

 private:
  class Exchange;

  Turns& queue_for(const io::HttpRequest& request);
  /// Returns how many the site then has under way.
  int count_uploads(const std::string& site, int change);
  /// Returns whether it could. The file is opened each time, so that it can be rotated.
  bool add_to_access_log(const std::string& text);

  ServeSettings settings_;
  Access access_;
  ContextOptions hardware_;
  int threads_;
  WatchedMarket market_;
  /// Work that goes for long without a pause has places of its own, so it never takes those of usual reads.
  Turns readers_, writers_, large_searches_, subspace_searches_;
  std::mutex counting_, logging_;
  std::map<std::string, int> uploads_;
};

}  // namespace hetra::server
