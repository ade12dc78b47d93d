// Who may use a market, and who has done what: its tokens, its log and its learnwares' versions.
#include <nlohmann/json.hpp>

#include "hetra/spelling.hpp"
#include "jobs/market/market.hpp"

namespace hetra::jobs {
namespace {

Json token_json(const io::Site& site) { return {{"name", site.name}, {"role", io::name_of(site.role)}}; }

}  // namespace

void TokenSettings::declare(Options& options) {
  Words<io::Role> roles;
  for (const std::string_view name : io::kRoleNames) roles.emplace(name, static_cast<io::Role>(roles.size()));
  Option& option =
      options.add("role", role, roles,
                  "A reader searches, a writer also keeps its own learnwares, and an admin may do all");
  option.is_required = true;
  option.usual.clear();
}

void LogSettings::declare(Options& options) {
  options.add("last", last, "Only so many of the latest entries; 0 gives all");
}

void LogSettings::validate() const {
  if (last < 0) throw InvalidArgument(spelt("last") + " must not be negative");
}

Result Market::history(const std::string& name) {
  if (is_served()) return result_from(name_, {"GET", "history", {{{"name", name}}}});
  Json versions = Json::array();
  for (const auto& [number, owner, added, sha256] : stored().history(name))
    versions.push_back(
        {{"version", number}, {"owner", owner}, {"added", known(added)}, {"sha256", known(sha256)}});
  return {{{"name", name}, {"versions", std::move(versions)}}, {}};
}

Result Market::log(const LogSettings& settings) {
  if (is_served()) return result_from(name_, {"GET", "log", {{{"last", std::to_string(settings.last)}}}});
  Json entries = Json::array();
  for (const auto& [time, who, action, name, version] : stored().log(settings.last))
    entries.push_back({{"time", time},
                       {"who", known(who)},
                       {"action", action},
                       {"name", name},
                       {"version", version > 0 ? Json(version) : Json()}});
  return {{{"log", std::move(entries)}}, {}};
}

Result Market::tokens() {
  if (is_served()) return result_from(name_, {"GET", "tokens"});
  Json entries = Json::array();
  for (const auto& [site, added, sha256] : stored().tokens()) {
    if (!sha256.empty()) entries.emplace_back(token_json(site))["added"] = added;
  }
  return {{{"tokens", std::move(entries)}}, {}};
}

Result Market::add_token(const std::string& name, const TokenSettings& settings) {
  Json object = token_json({name, settings.role});
  if (is_served())
    return result_from(name_,
                       {"POST", "tokens", {{{"name", name}, {"role", object["role"].get<std::string>()}}}});
  change([&](io::MarketWriter& writer) { object["token"] = writer.add_token({name, settings.role}); });
  return {object, {}};
}

void Market::revoke_token(const std::string& name) {
  if (is_served()) return static_cast<void>(ask(name_, {"DELETE", "tokens", {{{"name", name}}}}));
  change([&](io::MarketWriter& writer) { writer.revoke_token(name); });
}

}  // namespace hetra::jobs
