// A request as the server's own code gets it, without a socket. An input is lines: the method, the path, and
// then
// "?name=value" for the query, "name:value" for headers and "@name=text" for a form's parts. The body follows
// an empty line.
#include <filesystem>
#include <fstream>
#include <sstream>

#include "frontends/server/service.hpp"
#include "input.hpp"

namespace {

using namespace hetra;

constexpr const char* kToken = "0123456789abcdef0123456789abcdef";

io::HttpRequest request_of(const std::string& text) {
  io::HttpRequest request{
      .headers = {{"host", "127.0.0.1"}, {"authorization", std::string("Bearer ") + kToken}}};
  std::istringstream lines(text);
  std::getline(lines, request.method);
  std::getline(lines, request.target);
  for (std::string line; std::getline(lines, line) && !line.empty();) {
    const bool is_header = line[0] != '?' && line[0] != '@';
    const std::size_t split = std::min(line.find(is_header ? ':' : '='), line.size());
    const std::string value = line.substr(std::min(split + 1, line.size()));
    if (is_header) request.headers[line.substr(0, split)] = value;
    if (line[0] == '?') request.query.emplace_back(line.substr(1, split - 1), value);
    if (line[0] == '@') request.parts[line.substr(1, split - 1)] = value;
  }
  request.body.assign(std::istreambuf_iterator<char>(lines), {});
  return request;
}

/// With a copy of a sample market, which goes when the fuzzer ends.
struct Site {
  Site() {
    std::filesystem::create_directory(folder);
    std::ofstream(folder / "token") << kToken;
    std::filesystem::permissions(folder / "token", std::filesystem::perms::owner_read);
    restore();
  }
  Site(const Site&) = delete;
  Site& operator=(const Site&) = delete;
  ~Site() {
    std::error_code ignored;
    std::filesystem::remove_all(folder, ignored);
  }

  void restore() {
    service.reset();
    std::filesystem::copy_file(HETRA_SAMPLE_MARKET, folder / "market.db",
                               std::filesystem::copy_options::overwrite_existing);
    service = std::make_unique<server::Service>(folder / "market.db",
                                                server::ServeSettings{.token_file = folder / "token"},
                                                ContextOptions{.device = Device::Cpu, .threads = 1});
  }

  std::filesystem::path folder =
      std::filesystem::temp_directory_path() / ("hetra-fuzz-" + std::to_string(getpid()));
  std::unique_ptr<server::Service> service;
};

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  static Site site;
  const io::HttpRequest request = request_of({bytes, bytes + size});
  int status = 0;
  if (const auto exchange = site.service->begin(request))
    status =
        exchange->refusal ? exchange->refusal->status : exchange->answer(request, [] { return true; }).status;
  // The server did not expect that failure.
  if (status == 500) std::abort();
  if (status < 300 && request.method != "GET" &&
      (request.target.ends_with("learnwares") || request.target.ends_with("tokens")))
    site.restore();
  return 0;
}
