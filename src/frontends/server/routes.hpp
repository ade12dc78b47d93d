// The one list of routes, from which the service answers and the OpenAPI description is made.
#pragma once

#include <span>

#include "frontends/server/access.hpp"
#include "frontends/server/market_handlers.hpp"

namespace hetra::server {

struct Route {
  enum class Body { None, Spec, Upload };

  std::string_view method, name;
  std::optional<io::Role> role;  ///< that it needs; none if it is open to all
  Body body;
  io::HttpResponse (MarketHandlers::*answer)();
  const jobs::Options& options;

  [[nodiscard]] bool writes() const { return role > io::Role::Reader && method != "GET"; }
};

std::span<const Route> routes();

/// The page, its files and the OpenAPI description, which hold nothing of the market.
std::optional<io::HttpResponse> fixed_document(std::string_view path);

}  // namespace hetra::server
