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

/// In a time that does not depend on where they differ.
bool is_same_secret(std::string_view given, std::string_view secret) {
  unsigned difference = given.size() == secret.size() ? 0 : 1;
  for (std::size_t k = 0; k < given.size(); ++k)
    difference |= static_cast<unsigned char>(given[k] ^ secret[k % secret.size()]);
  return difference == 0;
}

std::string header_of(const io::HttpRequest& request, const std::string& name) {
  return request.headers.contains(name) ? request.headers.at(name) : "";
}

}  // namespace

void ServeSettings::declare(jobs::Options& options) {
  options.add("host", host, "The address to listen on; any but the loopback's needs a token");
  options.add("port", port, "The port to listen on; 0 takes a free one");
  options.add("token-file", token_file,
              "A file with the token that writers must give; without it the market is read-only");
  options.add("private", is_private, "Readers must give the token too, as they must on any other address");
}

void ServeSettings::validate() const {
  if (port < 0 || port > 65'535) throw InvalidArgument(spelt("port") + " must be between 0 and 65535");
}

io::HttpResponse refusal(int status, const std::string& problem) {
  io::HttpResponse response{status, "application/json", jobs::json_text({{"error", problem}}) + "\n"};
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 503) response.headers.emplace_back("Retry-After", "1");
  return response;
}

Access::Access(const ServeSettings& settings)
    : address_(numeric_address(settings.host)),
      token_(settings.token_file.empty() ? "" : read_token(settings.token_file)),
      is_private_(settings.is_private || !is_loopback(address_)) {
  if (is_private_ && token_.empty()) {
    throw InvalidArgument(fmt::format("{} needs {}, since others could otherwise read the market",
                                      settings.is_private ? spelt("private") : spelt("host", settings.host),
                                      spelt("token-file")));
  }
}

std::optional<io::HttpResponse> Access::refuse(const io::HttpRequest& request, Right needed) const {
  if (needed == Right::None) return std::nullopt;
  if (needed == Right::Write && token_.empty())
    return refusal(403, "the server is read-only, since it was started without a token");
  constexpr std::string_view kScheme = "bearer ";
  const std::string given = header_of(request, "authorization");
  if (!token_.empty() && lower_case(given).starts_with(kScheme) &&
      is_same_secret(given.substr(kScheme.size()), token_))
    return std::nullopt;
  if (needed == Right::Read && !is_private_) {
    if (names_this_machine(header_of(request, "host"))) return std::nullopt;
    if (token_.empty()) return refusal(403, "a server without a token answers only to the name localhost");
  }
  return refusal(401, given.empty() ? "this needs the server's token" : "the token is not the server's");
}

}  // namespace hetra::server
