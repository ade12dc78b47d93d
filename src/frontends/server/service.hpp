// Takes a request from its headers to its response: who may ask, how much, and for how long.
#pragma once

#include <atomic>
#include <semaphore>

#include "frontends/server/routes.hpp"

namespace hetra::server {

class Service final : public io::HttpService {
 public:
  Service(const std::string& market, const ServeSettings& settings, ContextOptions hardware);

  [[nodiscard]] io::HttpListening listening() const;
  [[nodiscard]] std::string url(int port) const;
  /// Who may do what, in a sentence.
  [[nodiscard]] std::string terms() const;

  std::unique_ptr<io::HttpExchange> begin(const io::HttpRequest& headers) override;

 private:
  class Exchange;

  Access access_;
  int port_;
  ContextOptions hardware_;
  MarketHandlers handlers_;
  std::atomic<int> requests_ = 0, uploads_ = 0;
  std::counting_semaphore<> readers_;  ///< that may be at work
  std::counting_semaphore<> writers_{1};
};

}  // namespace hetra::server
