// Who may read a served market, and who may change it.
#pragma once

#include "hetra/io/http.hpp"
#include "jobs/options/options.hpp"

namespace hetra::server {

struct ServeSettings {
  std::string host = "127.0.0.1";
  int port = 8642;
  std::string token_file;
  bool is_private = false;

  void declare(jobs::Options& options);
  void validate() const;
};

enum class Right { None, Read, Write };

/// {"error": problem}
io::HttpResponse refusal(int status, const std::string& problem);

class Access {
 public:
  /// An address other than the loopback's, without a token, is an InvalidArgument.
  explicit Access(const ServeSettings& settings);

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] bool has_token() const { return !token_.empty(); }
  [[nodiscard]] bool is_private() const { return is_private_; }
  /// None if the request has the right.
  [[nodiscard]] std::optional<io::HttpResponse> refuse(const io::HttpRequest& request, Right needed) const;

 private:
  std::string address_, token_;
  bool is_private_;
};

}  // namespace hetra::server
