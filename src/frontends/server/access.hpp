// Who may read a served market, and who may change it.
#pragma once

#include "hetra/io/http.hpp"
#include "hetra/io/market_accounts.hpp"
#include "jobs/options/options.hpp"

namespace hetra::server {

struct ServeSettings {
  std::string host = "127.0.0.1";
  int port = 8642;
  std::string token_file;
  bool is_private = false;
  std::optional<double> max_epsilon;
  std::string access_log;

  void declare(jobs::Options& options);
  void validate() const;
};

/// {"error": problem}
io::HttpResponse refusal(int status, const std::string& problem);

/// Each call takes the market's tokens as they are at that moment.
class Access {
 public:
  using Tokens = std::span<const io::TokenRecord>;

  explicit Access(const ServeSettings& settings);

  [[nodiscard]] const std::string& address() const { return address_; }
  /// Whether any site has, or has had, a token.
  [[nodiscard]] bool has_sites(Tokens tokens) const { return !admin_digest_.empty() || !tokens.empty(); }
  /// It stays so once its last token is revoked.
  [[nodiscard]] bool is_private(Tokens tokens) const { return is_private_ || !tokens.empty(); }
  /// A private server without any token is an InvalidArgument.
  void require_usable(const ServeSettings& settings, Tokens tokens) const;
  /// The site whose token the request has, if any.
  [[nodiscard]] std::optional<io::Site> site_of(const io::HttpRequest& request, Tokens tokens) const;
  /// None if the request, which is that site's, may do what needs this role.
  [[nodiscard]] std::optional<io::HttpResponse> refuse(const io::HttpRequest& request,
                                                       const std::optional<io::Site>& site, io::Role needed,
                                                       Tokens tokens) const;

 private:
  std::string address_, admin_digest_;
  bool is_private_;
};

}  // namespace hetra::server
