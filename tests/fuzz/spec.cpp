#include "hetra/io/spec_file.hpp"
#include "hetra/market.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  return fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    const auto spec = io::load_spec(path);
    learnware::compare(context, spec, spec);
    learnware::search(context, std::vector<learnware::Learnware>{{"itself", spec}}, spec);
  });
}
