// The market's side of each route.
#pragma once

#include "frontends/server/watched_market.hpp"
#include "hetra/io/http.hpp"
#include "jobs/market/matching.hpp"

namespace hetra::server {

struct UploadSettings : jobs::AddSettings {
  std::string format;

  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): it extends that
  void declare(jobs::Options& options);
};

struct NameSettings {
  std::string name;

  void declare(jobs::Options& options);
  void validate() const {}
};

struct NewTokenSettings {
  NameSettings site;
  jobs::TokenSettings token;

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

/// One request's work. Its calls throw what the jobs throw.
class MarketHandlers {
 public:
  struct Terms {
    io::Site site;  ///< without a name for a reader who needs no token
    std::optional<double> max_epsilon;
    bool logs_downloads = false;
  };

  MarketHandlers(WatchedMarket& watched, std::shared_ptr<const WatchedMarket::Moment> moment,
                 const Context& context, const io::HttpRequest& request, Terms terms)
      : watched_(watched),
        moment_(std::move(moment)),
        context_(context),
        request_(request),
        terms_(std::move(terms)) {}

  io::HttpResponse health();
  io::HttpResponse whoami();
  io::HttpResponse list();
  io::HttpResponse add();
  io::HttpResponse remove();
  io::HttpResponse history();
  io::HttpResponse columns();
  io::HttpResponse search();
  io::HttpResponse match();
  io::HttpResponse bundle();
  io::HttpResponse log();
  io::HttpResponse tokens();
  io::HttpResponse add_token();
  io::HttpResponse revoke_token();

 private:
  [[nodiscard]] std::shared_ptr<jobs::Market> market() const;
  [[nodiscard]] learnware::Spec spec_in(std::string_view bytes) const;
  /// The answer to a change, once every later request will see that.
  io::HttpResponse acknowledged(const std::string& json);
  void note_download(const jobs::Matching& matching);
  /// Calls respond(matching, its JSON) with a search's result.
  template <class Respond>
  io::HttpResponse searching(const Respond& respond);

  WatchedMarket& watched_;
  std::shared_ptr<const WatchedMarket::Moment> moment_;
  const Context& context_;
  const io::HttpRequest& request_;
  Terms terms_;
};

/// With "the market" for the file's path, which is the server's own affair.
std::string without_path(std::string text, const std::string& path);

}  // namespace hetra::server
