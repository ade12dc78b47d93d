// What the keeper of a market needs: its tokens, its log, a learnware's history, and backups.
#include <fmt/core.h>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "jobs/market/market.hpp"

namespace hetra::cli {
namespace {

struct Named {
  std::string market;
  std::string name;
};

/// The list under this key, with a column for each of its fields.
void print_records(const Common& common, const Result& result, const std::string& key,
                   const std::vector<std::string>& fields) {
  const Json object = Json::parse(result.json);
  TextRows rows{fields};
  for (const Json& record : object.at(key)) {
    auto& row = rows.emplace_back();
    for (const std::string& field : fields) {
      const Json& cell = record.at(field);
      row.push_back(cell.is_string() ? cell.get<std::string>() : cell.is_null() ? "-" : cell.dump());
    }
  }
  print_result(common, object, rows.size() == 1 ? "None\n" : aligned(rows, std::string(fields.size(), '<')));
}

void add_token(const Common& common, const TokenSettings& settings, const Named& given) {
  const Json object = Json::parse(Market(given.market).add_token(given.name, settings).json);
  print_result(common, object, object.at("token").get<std::string>() + "\n");
  if (!common.quiet && !common.json)
    say("hetra: the token is shown only this once; its site puts it in HETRA_TOKEN\n");
}

void list_tokens(const Common& common, const NoSettings& /*settings*/, const std::string& market) {
  print_records(common, Market(market).tokens(), "tokens", {"name", "role", "added"});
}

void revoke_token(const Common& common, const NoSettings& /*settings*/, const Named& given) {
  Market(given.market).revoke_token(given.name);
  print_receipt(common, {{"name", given.name}}, fmt::format("Revoked the token of {}\n", given.name));
}

void show_history(const Common& common, const NoSettings& /*settings*/, const Named& given) {
  print_records(common, Market(given.market).history(given.name), "versions",
                {"version", "owner", "added", "sha256"});
}

void show_log(const Common& common, const LogSettings& settings, const std::string& market) {
  print_records(common, Market(market).log(settings), "log", {"time", "who", "action", "name", "version"});
}

void back_up(const Common& common, const NoSettings& /*settings*/, const Named& given) {
  Market(given.market).stored().back_up(given.name);
  print_receipt(common, {{"backup", given.name}}, fmt::format("Wrote {}\n", given.name));
}

constexpr const char* kFileOrUrl = "The market file or URL";

void declare_named(const Command& command, Named& given, const std::string& help) {
  command.path("MARKET", given.market, kFileOrUrl, Presence::Required);
  command.path("NAME", given.name, help, Presence::Required);
}

}  // namespace

void declare_market_accounts(const Command& market) {
  const Command history = market.subcommand("history", "List a learnware's versions");
  declare_named(history, history.runs(show_history), "The learnware's name");
  const Command log = market.subcommand("log", "Show who added, removed and downloaded what");
  log.path("MARKET", log.runs(show_log), kFileOrUrl, Presence::Required);

  const Command backup = market.subcommand("backup", "Copy a market whole, even while it is served");
  Named& files = backup.runs(back_up);
  backup.path("MARKET", files.market, "The market file", Presence::Required);
  backup.path("COPY", files.name, "A file that does not exist yet", Presence::Required);

  const Command token = market.subcommand("token", "Keep the tokens with which sites use a served market");
  const Command add = token.subcommand("add", "Make a site's token, and show it this once");
  declare_named(add, add.runs(add_token), "The site's name, under which it owns learnwares");
  const Command list = token.subcommand("list", "List the sites that have a token");
  list.path("MARKET", list.runs(list_tokens), kFileOrUrl, Presence::Required);
  const Command revoke = token.subcommand("revoke", "Withdraw a site's token; its learnwares stay");
  declare_named(revoke, revoke.runs(revoke_token), "The site's name");
}

}  // namespace hetra::cli
