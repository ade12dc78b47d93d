#include "hetra/io/features.hpp"
#include "hetra/io/regression.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  fuzz::try_file(bytes, size, [](const Context& context, const std::string& path) {
    io::read_features(context, {&path, 1}, {});
  });
  return fuzz::try_file(bytes, size, [size](const Context& context, const std::string& path) {
    const io::TableOptions options{size % 8 == 0 ? "utf-16" : ""};
    auto names = io::TableReader(path, options).columns();
    names.resize(3);
    io::read_regression(context, {&path, 1}, {.domain = names[0], .response = names[1], .global = {names[2]}},
                        options);
  });
}
