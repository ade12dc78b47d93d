#include <fmt/core.h>
#include <sqlite3.h>
#include <zlib.h>

#include "hetra/io/market_file.hpp"
#include "input.hpp"

namespace {

void checksum(sqlite3_context* call, int /*count*/, sqlite3_value** arguments) {
  const auto* bytes = static_cast<const Bytef*>(sqlite3_value_blob(arguments[0]));
  const std::string text = fmt::format("{:08x}", crc32_z(0, bytes, sqlite3_value_bytes(arguments[0])));
  sqlite3_result_text(call, text.c_str(), -1, SQLITE_TRANSIENT);
}

/// Anyone can forge a checksum, and with a wrong one a changed cell would never reach its parser.
std::string with_valid_checksums(const std::uint8_t* bytes, std::size_t size) {
  std::string image(bytes, bytes + size);
  sqlite3* opened = nullptr;
  sqlite3_open(":memory:", &opened);
  sqlite3_deserialize(opened, "main", reinterpret_cast<unsigned char*>(image.data()), std::ssize(image),
                      std::ssize(image), 0);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_VIEW, 0, nullptr);
  sqlite3_db_config(opened, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, nullptr);
  sqlite3_create_function(opened, "crc", 1, SQLITE_UTF8, nullptr, checksum, nullptr, nullptr);
  sqlite3_exec(
      opened,
      "UPDATE checksums SET (spec, model) = (SELECT crc(spec), crc(model) FROM learnwares WHERE name = "
      "learnware); UPDATE details SET checksum = crc(details)",
      nullptr, nullptr, nullptr);
  sqlite3_close(opened);
  return image;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  const std::string image = with_valid_checksums(bytes, size);
  fuzz::attempt(
      [&](const Context& context) { std::ignore = io::MarketReader(io::MarketBytes{image}).check(context); });
  fuzz::attempt([&](const Context& context) {
    const io::MarketReader market(io::MarketBytes{image});
    std::ignore = market.details();
    const auto learnwares = market.learnwares();
    if (learnwares.empty()) return;
    const auto found = learnware::search(context, learnwares, learnwares[0].spec);
    std::ignore = market.bundle_bytes(learnwares, found);
    learnware::search(context, learnwares, market.subspace(context, learnwares, {.sweeps = 2}),
                      learnwares[0].spec);
  });
  fuzz::attempt([&](const Context& /*context*/) {
    const auto listings = io::MarketReader(io::MarketBytes{image}).listings();
    io::MarketWriter market(io::MarketBytes{image});
    if (!listings.empty()) market.remove(listings[0].name);
    market.commit();
  });
  return 0;
}
