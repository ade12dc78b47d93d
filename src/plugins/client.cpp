// Requests through libcurl.
#include <curl/curl.h>
#include <fmt/core.h>

#include <array>
#include <cstdlib>

#include "hetra/io/http.hpp"
#include "support/memory.hpp"

namespace hetra::modules {
namespace {

constexpr long kConnectSeconds = 10;
// A server that has been silent for longer has passed all its own limits.
constexpr long kSilentSeconds = 300;

template <class Handle, auto release>
struct Release {
  void operator()(Handle* handle) const { release(handle); }
};
template <class Handle, auto release>
using Owned = std::unique_ptr<Handle, Release<Handle, release>>;

std::string escaped(CURL* curl, const std::string& text) {
  const Owned<char, curl_free> found(curl_easy_escape(curl, text.c_str(), static_cast<int>(text.size())));
  if (!found) throw std::bad_alloc();
  return found.get();
}

std::size_t take_piece(char* piece, std::size_t /*one*/, std::size_t size, void* target) try {
  auto& body = *static_cast<std::string*>(target);
  if (body.size() + size > machine_memory() / 4) return 0;
  body.append(piece, size);
  return size;
} catch (const std::bad_alloc&) {
  return 0;
}

/// A proxy from the environment could not reach this machine's own server, and would see the token.
bool is_local(const std::string& target) {
  const Owned<CURLU, curl_url_cleanup> url(curl_url());
  char* host = nullptr;
  curl_url_set(url.get(), CURLUPART_URL, target.c_str(), 0);
  curl_url_get(url.get(), CURLUPART_HOST, &host, 0);
  const Owned<char, curl_free> owned(host);
  const std::string_view name = host != nullptr ? host : "";
  return name == "localhost" || name == "[::1]" || name.starts_with("127.");
}

io::HttpResponse send(const io::HttpRequest& request) {
  static const CURLcode started = curl_global_init(CURL_GLOBAL_DEFAULT);
  const Owned<CURL, curl_easy_cleanup> handle(started == CURLE_OK ? curl_easy_init() : nullptr);
  CURL* curl = handle.get();
  if (curl == nullptr) throw DataError("libcurl cannot start");
  std::string url = request.target;
  for (const auto& [name, value] : request.query)
    url += fmt::format("{}{}={}", url.size() == request.target.size() ? '?' : '&', escaped(curl, name),
                       escaped(curl, value));
  Owned<curl_slist, curl_slist_free_all> headers;
  for (const auto& [name, value] : request.headers)
    headers.reset(curl_slist_append(headers.release(), fmt::format("{}: {}", name, value).c_str()));
  const Owned<curl_mime, curl_mime_free> form(curl_mime_init(curl));
  for (const auto& [name, bytes] : request.parts) {
    curl_mimepart* part = curl_mime_addpart(form.get());
    curl_mime_name(part, name.c_str());
    curl_mime_data(part, bytes.data(), bytes.size());
  }

  io::HttpResponse response;
  std::array<char, CURL_ERROR_SIZE> error{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request.method.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers.get());
  if (!request.parts.empty()) {
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, form.get());
  } else if (request.method == "POST") {
    curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request.body.data());
  }
  if (is_local(request.target)) curl_easy_setopt(curl, CURLOPT_NOPROXY, "*");
  if (const char* certificates = std::getenv("SSL_CERT_FILE"))
    curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, kConnectSeconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, kSilentSeconds);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_piece);
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &response.body);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, error.data());
  const CURLcode result = curl_easy_perform(curl);
  if (result == CURLE_WRITE_ERROR)
    throw shortage("the answer of " + request.target, "ask for fewer learnwares");
  if (result != CURLE_OK)
    throw DataError(fmt::format("no answer from {}: {}", request.target,
                                error[0] != 0 ? error.data() : curl_easy_strerror(result)));
  long status = 0;
  curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
  response.status = static_cast<int>(status);
  return response;
}

}  // namespace
}  // namespace hetra::modules

extern "C" HETRA_API decltype(hetra::io::send_request)* const hetra_module = hetra::modules::send;
