#include <fmt/core.h>
#include <zlib.h>

#include <nlohmann/json.hpp>

#include "input.hpp"
#include "jobs/market/reuse.hpp"

namespace {

/// Anyone can forge a checksum, and with a wrong one a changed byte would never reach its parser. The line's
/// own is optional.
std::string with_valid_checksums(std::string text) {
  const std::size_t end = text.find('\n');
  if (end == std::string::npos) return text;
  const std::string_view key = R"("bundle_checksum":")";
  const auto crc = crc32_z(0, reinterpret_cast<const Bytef*>(text.data()) + end + 1, text.size() - end - 1);
  if (const std::size_t at = text.find(key); at < end && at + key.size() + 8 < end)
    text.replace(at + key.size(), 8, fmt::format("{:08x}", crc));
  return text.insert(end, " ");
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  fuzz::attempt([&](const Context& context) {
    const io::SavedPredictor saved = io::predictor_from_bytes(with_valid_checksums({bytes, bytes + size}));
    const std::array cells{0.5, -1.0, double{NAN}};
    io::Frame frame{std::ssize(cells), {}};
    for (const std::string& name : source_columns(saved.predictor.columns, saved.predictor.categories))
      frame.columns.push_back({name, MatrixView::row_major(cells.data(), frame.rows, 1)});
    jobs::ApplySettings settings;
    settings.doubt.probabilities = size % 2 == 0;
    std::ignore = jobs::apply_predictor(context, saved, {{}, &frame}, settings).json();
  });
  return 0;
}
