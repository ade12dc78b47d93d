#include "hetra/io/parts.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  return fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    io::RegressionData pooled = io::load_part(path);
    io::pool(context, pooled, io::load_part(path), "the copy");
    io::require_one_spelling(pooled, {});
    if (pooled.summaries.domains() > 0) std::ignore = io::withhold_small_domains(pooled, 2);
    io::prepare_fit(context, pooled);
    std::ignore = io::drop_aliased(context, pooled);
  });
}
