#include <fmt/core.h>

#include <csignal>
#include <cstdio>

#include "frontends/cli/commands.hpp"
#include "frontends/cli/output.hpp"
#include "frontends/server/service.hpp"

namespace hetra::cli {
namespace {

void serve(const Common& common, const server::ServeSettings& settings, const std::string& market) {
  // Before any thread starts, so that only `sigwait` takes them.
  sigset_t stops;
  sigemptyset(&stops);
  for (const int stop : {SIGTERM, SIGINT}) sigaddset(&stops, stop);
  pthread_sigmask(SIG_BLOCK, &stops, nullptr);
  std::signal(SIGPIPE, SIG_IGN);

  server::Service service(market, settings, common.hardware.context);
  const auto running = io::start_server(service.listening(), service);
  const std::string url = service.url(running->port());
  fmt::print("{}\n", common.json ? json_text({{"url", url}}) : url);
  std::fflush(stdout);
  if (!common.quiet) fmt::print(stderr, "hetra: {}\n", service.terms());
  int signal = 0;
  sigwait(&stops, &signal);
  // A second one ends the program at once.
  pthread_sigmask(SIG_UNBLOCK, &stops, nullptr);
}

}  // namespace

void declare_market_serve(const Command& market) {
  const Command command = market.subcommand("serve", "Serve a market over HTTP, with a web page");
  command.path("MARKET", command.runs(serve), "The market file; with --token-file it is created if absent",
               Presence::Required);
}

}  // namespace hetra::cli
