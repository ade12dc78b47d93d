#include "frontends/server/access.hpp"

#include <arpa/inet.h>
#include <fmt/core.h>
#include <netdb.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/result.hpp"
#include "support/names.hpp"

namespace hetra::server {
namespace {

std::string numeric_address(const std::string& host) {
  const addrinfo wanted{.ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int error = getaddrinfo(host.c_str(), nullptr, &wanted, &found); error != 0)
    throw InvalidArgument(fmt::format("{} has no address: {}", spelt("host", host), gai_strerror(error)));
  std::array<char, NI_MAXHOST> address{};
  getnameinfo(found->ai_addr, found->ai_addrlen, address.data(), address.size(), nullptr, 0, NI_NUMERICHOST);
  freeaddrinfo(found);
  return address.data();
}

bool is_loopback(const std::string& address) {
  in_addr old{};
  return address == "::1" || (inet_pton(AF_INET, address.c_str(), &old) == 1 && address.starts_with("127."));
}

/// A web page elsewhere can point a name of its own at this machine, but cannot make a browser send one of
/// these.
bool names_this_machine(const std::string& host) {
  const std::string name =
      host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  return lower_case(name) == "localhost" || is_loopback(name);
}

std::string read_token(const std::string& path) {
  std::ifstream file(path);
  if (!file) throw DataError("cannot read the token in " + path);
  std::string token;
  std::string more;
  file >> token >> more;
  if (token.empty() || !more.empty() ||
      std::ranges::any_of(token, [](unsigned char byte) { return byte < '!' || byte > '~'; }))
    throw DataError(path + " must hold one word of ASCII characters, such as `openssl rand -hex 32` writes");
  return token;
}

std::string header_of(const io::HttpRequest& request, const std::string& name) {
  return request.headers.contains(name) ? request.headers.at(name) : "";
}

}  // namespace

void ServeSettings::declare(jobs::Options& options) {
  options.add("host", host, "The address to listen on; any but the loopback's needs a token");
  options.add("port", port, "The port to listen on; 0 takes a free one");
  options.add("token-file", token_file, "A file with an admin's token, besides the market's own tokens");
  options.add("private", is_private,
              "Readers must give a token, as they must on any other address or if the market has tokens");
  options.add("max-epsilon", max_epsilon,
              "Take only differentially private specifications, of at most this epsilon");
  options
      .add("access-log", access_log,
           "A file that gets a line of JSON for each request, or - for standard error")
      .form = "FILE";
}

void ServeSettings::validate() const {
  if (port < 0 || port > 65'535) throw InvalidArgument(spelt("port") + " must be between 0 and 65535");
  if (const bool is_valid = max_epsilon.value_or(1) > 0; !is_valid)
    throw InvalidArgument(spelt("max-epsilon") + " must be positive");
}

io::HttpResponse refusal(int status, const std::string& problem) {
  io::HttpResponse response{status, "application/json", jobs::json_text({{"error", problem}}) + "\n"};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Access::Access(const ServeSettings& settings)
    : address_(numeric_address(settings.host)),
      admin_digest_(settings.token_file.empty() ? "" : io::sha256(read_token(settings.token_file))),
      is_private_(settings.is_private || !is_loopback(address_)) {}

void Access::require_usable(const ServeSettings& settings, Tokens tokens) const {
  if (!is_private_ || has_sites(tokens)) return;
  throw InvalidArgument(fmt::format(
      "{} needs {}, or a token from hetra market token add, since others could otherwise read the market",
      settings.is_private ? spelt("private") : spelt("host", settings.host), spelt("token-file")));
}

// The time that it takes to compare digests tells nothing of a token.
std::optional<io::Site> Access::site_of(const io::HttpRequest& request, Tokens tokens) const {
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = header_of(request, "authorization");
  if (!lower_case(given).starts_with(kScheme)) return std::nullopt;
  const std::string digest = io::sha256(std::string_view(given).substr(kScheme.size()));
  if (digest == admin_digest_) return io::Site();
  const auto found = std::ranges::find(tokens, digest, &io::TokenRecord::sha256);
  return found == tokens.end() ? std::nullopt : std::optional(found->site);
}

std::optional<io::HttpResponse> Access::refuse(const io::HttpRequest& request,
                                               const std::optional<io::Site>& site, io::Role needed,
                                               Tokens tokens) const {
  if (site) {
    if (site->role >= needed) return std::nullopt;
    return refusal(403, fmt::format("'{}' is a {}, and this needs the role {}", site->name,
                                    name_of(site->role), name_of(needed)));
  }
  if (needed == io::Role::Reader && !is_private(tokens)) {
    // A proxy makes every client look local.
    const bool is_relayed =
        std::ranges::any_of(std::array{"forwarded", "x-forwarded-for", "x-real-ip"},
                            [&](const char* name) { return request.headers.contains(name); });
    if (names_this_machine(header_of(request, "host")) && !is_relayed) return std::nullopt;
    if (!has_sites(tokens))
      return refusal(403,
                     "a server without a token answers only to the name localhost, and not through a proxy");
  }
  if (!has_sites(tokens)) return refusal(403, "the server is read-only, since it has no token");
  return refusal(401, header_of(request, "authorization").empty()
                          ? "this needs a token"
                          : "the token is unknown, or has been revoked");
}

}  // namespace hetra::server
