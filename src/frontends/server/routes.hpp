// The one list of routes, from which the service answers and the OpenAPI description is made.
#pragma once

#include <span>

#include "frontends/server/access.hpp"
#include "frontends/server/market_handlers.hpp"

namespace hetra::server {

struct Route {
  enum class Body { None, Spec, Upload };

  std::string_view method, name;
  Right right;
  Body body;
  io::HttpResponse (MarketHandlers::*answer)(const Context&, const io::HttpRequest&);
  const jobs::Options& options;
};

std::span<const Route> routes();

/// The page, its files and the OpenAPI description, which hold nothing of the market.
std::optional<io::HttpResponse> fixed_document(std::string_view path);

}  // namespace hetra::server
