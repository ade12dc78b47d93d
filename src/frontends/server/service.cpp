#include "frontends/server/service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "frontends/server/limits.hpp"
#include "hetra/spelling.hpp"
#include "support/memory.hpp"
#include "support/names.hpp"

namespace hetra::server {
namespace {

using Clock = std::chrono::steady_clock;

io::HttpResponse guarded(io::HttpResponse response) {
  response.headers.insert(
      response.headers.end(),
      {{"Content-Security-Policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
       {"X-Content-Type-Options", "nosniff"},
       {"Cache-Control", "no-store"}});
  return response;
}

/// Counts itself for as long as it lives.
class Ticket {
 public:
  Ticket(std::atomic<int>& count, int most) : count_(count), is_valid_(++count <= most) {}
  Ticket(const Ticket&) = delete;
  Ticket& operator=(const Ticket&) = delete;
  ~Ticket() { --count_; }

  [[nodiscard]] bool is_valid() const { return is_valid_; }

 private:
  std::atomic<int>& count_;
  bool is_valid_;
};

}  // namespace

class Service::Exchange final : public io::HttpExchange {
 public:
  Exchange(Service& service, const io::HttpRequest& request) : service_(service) {
    most_seconds = kSpecSeconds;
    refusal = at_once(request);
    if (refusal) refusal = guarded(*refusal);
  }

  io::HttpResponse answer(const io::HttpRequest& request) override {
    const auto deadline = Clock::now() + std::chrono::seconds(kWorkSeconds);
    auto& slots = route_->right == Right::Write ? service_.writers_ : service_.readers_;
    if (!slots.try_acquire_until(deadline))
      return guarded(server::refusal(503, "the server is busy; try again"));
    const std::unique_ptr<std::counting_semaphore<>, void (*)(std::counting_semaphore<>*)> slot(
        &slots, [](std::counting_semaphore<>* taken) { taken->release(); });
    return guarded(work(request, deadline));
  }

 private:
  /// The response, if the headers settle it.
  std::optional<io::HttpResponse> at_once(const io::HttpRequest& request) {
    using server::refusal;
    if (request.method == "GET" || request.method == "HEAD") {
      if (auto document = fixed_document(request.target)) return document;
    }
    const auto is_there = [&](const Route& route) {
      return request.target == std::string(jobs::kRoutes).append(route.name);
    };
    const auto found = std::ranges::find_if(
        routes(), [&](const Route& route) { return is_there(route) && route.method == request.method; });
    if (found == routes().end()) {
      return std::ranges::any_of(routes(), is_there)
                 ? refusal(405, "the route has no such method")
                 : refusal(404, "there is no such route; openapi.json lists them");
    }
    route_ = &*found;
    if (auto refused = service_.access_.refuse(request, route_->right)) return refused;
    const bool is_upload = route_->body == Route::Body::Upload;
    most_bytes = is_upload ? kMostUploadBytes : route_->body == Route::Body::Spec ? kMostSpecBytes : 0;
    if (is_upload) most_seconds = kUploadSeconds;
    const auto length = request.headers.find("content-length");
    if (length != request.headers.end() && number_in(length->second) > static_cast<double>(most_bytes))
      return refusal(413, fmt::format("the server takes at most {} MiB here", most_bytes >> 20));
    if (!request_.emplace(service_.requests_, kMostRequests).is_valid() ||
        (is_upload && !upload_.emplace(service_.uploads_, kMostUploads).is_valid()))
      return refusal(503, "the server is busy; try again");
    return std::nullopt;
  }

  io::HttpResponse work(const io::HttpRequest& request, Clock::time_point deadline) const try {
    const Spelling spelling(jobs::as_flag);
    ContextOptions options = service_.hardware_;
    options.progress = [deadline](std::string_view /*stage*/, double /*fraction*/) {
      return Clock::now() < deadline;
    };
    return (service_.handlers_.*route_->answer)(Context(options), request);
  } catch (const InvalidArgument& error) {
    return server::refusal(400, service_.handlers_.without_path(error.what()));
  } catch (const DataError& error) {
    return server::refusal(422, service_.handlers_.without_path(error.what()));
  } catch (const Cancelled&) {
    return server::refusal(503, fmt::format("the work took more than the server's {} seconds", kWorkSeconds));
  } catch (const std::bad_alloc&) {
    return server::refusal(503, "the server ran out of memory");
  } catch (const std::exception& error) {
    fmt::print(stderr, "hetra: {}\n", printable(error.what()));
    return server::refusal(500, "the server failed; its standard error has the cause");
  }

  Service& service_;
  const Route* route_ = nullptr;
  std::optional<Ticket> request_, upload_;
};

Service::Service(const std::string& market, const ServeSettings& settings, ContextOptions hardware)
    : access_(settings),
      port_(settings.port),
      hardware_(std::move(hardware)),
      handlers_(market, access_.has_token()),
      readers_(std::max(2, Context(hardware_).threads())) {}

io::HttpListening Service::listening() const {
  return {access_.address(), port_, kMostConnections, kIdleSeconds};
}

std::string Service::url(int port) const {
  const std::string& address = access_.address();
  return fmt::format("http://{}:{}", address.find(':') == std::string::npos ? address : "[" + address + "]",
                     port);
}

std::string Service::terms() const {
  if (access_.is_private())
    return "reading and writing need the token. Without TLS in front, it crosses the network in the clear";
  return access_.has_token()
             ? "anyone on this machine can read, and writing needs the token"
             : "anyone on this machine can read, and nobody can write without " + spelt("token-file");
}

std::unique_ptr<io::HttpExchange> Service::begin(const io::HttpRequest& headers) {
  return std::make_unique<Exchange>(*this, headers);
}

}  // namespace hetra::server
