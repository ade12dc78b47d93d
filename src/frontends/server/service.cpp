#include "frontends/server/service.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <fstream>
#include <nlohmann/json.hpp>

#include "frontends/server/limits.hpp"
#include "hetra/spelling.hpp"
#include "jobs/outputs.hpp"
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

}  // namespace

class Service::Exchange final : public io::HttpExchange {
 public:
  Exchange(Service& service, const io::HttpRequest& request)
      : service_(service), entry_{{"time", io::time_now()}, {"client", request.client},
                                  {"site", nullptr},        {"method", request.method},
                                  {"path", request.target}, {"status", nullptr}} {
    if (const auto relayed = request.headers.find("x-forwarded-for"); relayed != request.headers.end())
      entry_["forwarded_for"] = relayed->second.substr(0, 200);
    most_seconds = kSpecSeconds;
    if (auto response = attempt([&] { return at_once(request); })) refusal = sent(std::move(*response));
  }
  Exchange(const Exchange&) = delete;
  Exchange& operator=(const Exchange&) = delete;

  ~Exchange() override try {
    if (uploader_) service_.count_uploads(*uploader_, -1);
    if (service_.settings_.access_log.empty()) return;
    entry_["seconds"] = std::round(std::chrono::duration<double>(Clock::now() - start_).count() * 1e4) / 1e4;
    service_.add_to_access_log(jobs::json_text(entry_) + "\n");
  } catch (const std::exception&) {
    return;  // a lack of memory costs the log a line, and must not end the server
  }

  io::HttpResponse answer(const io::HttpRequest& request, const std::function<bool()>& is_awaited) override {
    deadline_ = Clock::now() + std::chrono::seconds(kWorkSeconds);
    return sent(attempt([&] { return work(request, is_awaited); }).value_or(io::HttpResponse()));
  }

 private:
  io::HttpResponse sent(io::HttpResponse response) {
    entry_["status"] = response.status;
    entry_["bytes"] = response.body.size();
    return guarded(std::move(response));
  }

  /// Finds the market's moment and the site, and returns any refusal.
  std::optional<io::HttpResponse> authorise(const io::HttpRequest& request, bool waits) {
    try {
      moment_ = service_.market_.now(waits);
    } catch (const DataError& error) {
      // Nobody's token can be checked, so the cause stays here.
      fmt::print(stderr, "hetra: {}\n", printable(error.what()));
      return server::refusal(503, "the server cannot read the market; its standard error has the cause");
    }
    if (!route_->role) return std::nullopt;
    site_ = service_.access_.site_of(request, moment_->tokens);
    if (site_) entry_["site"] = site_->name;
    return service_.access_.refuse(request, site_, *route_->role, moment_->tokens);
  }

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
    if (auto refused = authorise(request, false)) return refused;
    // A body may take long, and an old moment holds memory.
    moment_.reset();
    const bool is_upload = route_->body == Route::Body::Upload;
    most_bytes = is_upload ? kMostUploadBytes : route_->body == Route::Body::Spec ? kMostSpecBytes : 0;
    if (is_upload) most_seconds = kUploadSeconds;
    const auto length = request.headers.find("content-length");
    if (length != request.headers.end() && number_in(length->second) > static_cast<double>(most_bytes))
      return refusal(413, fmt::format("the server takes at most {} MiB here", most_bytes >> 20));
    if (!is_upload || !site_) return std::nullopt;
    // A site's own limit bounds these, so that none can hold up another's.
    is_counted = false;
    if (service_.count_uploads(uploader_.emplace(site_->name), 1) > kMostUploadsOfSite)
      return refusal(503, fmt::format("a site may have {} uploads under way; try again", kMostUploadsOfSite));
    return std::nullopt;
  }

  io::HttpResponse work(const io::HttpRequest& request, const std::function<bool()>& is_awaited) {
    std::optional<Turns::Turn> turn;
    // The market's lock is waited for before a place is taken. The token may have been revoked since the
    // headers came.
    if (auto refused = authorise(request, route_->writes())) return *refused;
    // A client that only closes its sending side looks gone too, and still gets a quick answer.
    const auto is_wanted = [&, grace = Clock::now() + std::chrono::milliseconds(250)] {
      return Clock::now() < deadline_ && (Clock::now() < grace || is_awaited());
    };
    const auto wait_in = [&](Turns& queue) {
      turn.emplace(queue, is_wanted);
      if (!turn->wait()) throw Cancelled("cancelled");
    };
    // A write queues with the searches too, so that it gets only its share of a busy server. It then works in
    // a place of its own, since it cannot be interrupted.
    if (route_->role) wait_in(service_.queue_for(request));
    if (route_->writes()) wait_in(service_.writers_);

    const Spelling spelling(jobs::as_flag);
    ContextOptions options = service_.hardware_;
    options.threads = std::max(1, service_.threads_ / std::max(1, service_.readers_.load()));
    options.progress = [&, own = std::this_thread::get_id()](std::string_view /*stage*/,
                                                             double /*fraction*/) {
      return !turn || std::this_thread::get_id() != own || turn->wait();
    };
    const Context context(options);
    MarketHandlers handlers(service_.market_, moment_, context, request,
                            {site_.value_or(io::Site{"", io::Role::Reader}), service_.settings_.max_epsilon,
                             service_.access_.has_sites(moment_->tokens)});
    moment_.reset();
    return (handlers.*route_->answer)();
  }

  /// With a refusal in place of whatever the step throws.
  std::optional<io::HttpResponse> attempt(const std::function<std::optional<io::HttpResponse>()>& step) const
      try {
    return step();
  } catch (const InvalidArgument& error) {
    return refused(400, error);
  } catch (const io::NotAllowed& error) {
    return refused(403, error);
  } catch (const io::MarketBusy& error) {
    return refused(503, error);
  } catch (const DataError& error) {
    return refused(422, error);
  } catch (const Cancelled&) {
    return server::refusal(
        503, Clock::now() < deadline_
                 ? "the server is busy; try again"
                 : fmt::format("the work took more than the server's {} seconds", kWorkSeconds));
  } catch (const std::bad_alloc&) {
    return server::refusal(503, "the server ran out of memory");
  } catch (const std::exception& error) {
    fmt::print(stderr, "hetra: {}\n", printable(error.what()));
    return server::refusal(500, "the server failed; its standard error has the cause");
  }

  [[nodiscard]] io::HttpResponse refused(int status, const Error& error) const {
    return server::refusal(status, without_path(error.what(), service_.market_.path()));
  }

  Service& service_;
  jobs::Json entry_;  ///< of the access log
  Clock::time_point start_ = Clock::now(), deadline_;
  const Route* route_ = nullptr;
  std::shared_ptr<const WatchedMarket::Moment> moment_;
  std::optional<io::Site> site_;
  std::optional<std::string> uploader_;
};

Service::Service(const std::string& market, const ServeSettings& settings, ContextOptions hardware)
    : settings_(settings),
      access_(settings),
      hardware_(std::move(hardware)),
      threads_(Context(hardware_).threads()),
      market_(market, access_.has_sites({})),
      readers_(std::max(2, threads_), kMostReads),
      writers_(2, kMostWrites),
      large_searches_(std::max(1, threads_ / 2), kMostLargeSearches),
      // One at a time and each to its end, since its memory grows with the whole market.
      subspace_searches_(1, kMostSubspaceSearches, std::chrono::seconds(kWorkSeconds)) {
  access_.require_usable(settings, market_.now()->tokens);
  if (settings.access_log.empty()) return;
  if (settings.access_log != "-")
    jobs::require_safe_output(spelt("access-log"), settings.access_log,
                              std::array{market, settings.token_file});
  if (!add_to_access_log("")) throw DataError("cannot write the access log " + settings.access_log);
}

Turns& Service::queue_for(const io::HttpRequest& request) {
  bool is_large = request.body.size() >= kLargeSpecBytes;
  for (const auto& [name, value] : request.query) {
    if (lower_case(name) == "method" && lower_case(value) == "subspace") return subspace_searches_;
    is_large = is_large || (lower_case(name) == "shortlist" && number_in(value) >= kLargeShortlist);
  }
  return is_large ? large_searches_ : readers_;
}

int Service::count_uploads(const std::string& site, int change) {
  const std::scoped_lock lock(counting_);
  return uploads_[site] += change;
}

bool Service::add_to_access_log(const std::string& text) {
  const std::scoped_lock lock(logging_);
  if (settings_.access_log == "-") return std::fputs(text.c_str(), stderr) >= 0;
  return static_cast<bool>(std::ofstream(settings_.access_log, std::ios::app) << text << std::flush);
}

io::HttpListening Service::listening() const {
  return {access_.address(), settings_.port, kMostConnections, kMostHeldBytes,
          kIdleSeconds,      kHeaderSeconds, kUploadSeconds};
}

std::string Service::url(int port) const {
  const std::string& address = access_.address();
  return fmt::format("http://{}:{}", address.find(':') == std::string::npos ? address : "[" + address + "]",
                     port);
}

std::string Service::terms() {
  const auto moment = market_.now();
  if (access_.is_private(moment->tokens))
    return "reading and writing need a token. Without TLS in front, tokens cross the network in the clear";
  return access_.has_sites(moment->tokens)
             ? "anyone on this machine can read, and writing needs the token"
             : "anyone on this machine can read, and nobody can write until the market has a token";
}

std::unique_ptr<io::HttpExchange> Service::begin(const io::HttpRequest& headers) {
  return std::make_unique<Exchange>(*this, headers);
}

}  // namespace hetra::server
