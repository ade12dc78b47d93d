#include "hetra/io/features.hpp"
#include "hetra/io/regression.hpp"
#include "input.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace hetra;
  // The size picks the options, so that an input stays a plain table.
  io::TableOptions options{size % 13 == 0 ? "utf-16" : ""};
  options.decimal_mark = std::array{'\0', '\0', '\0', '.', ','}[size % 5];
  options.date_order = static_cast<io::DateOrder>(size % 4);
  options.numeric_ids = size % 3 == 0;
  if (size % 7 == 0) options.missing = {"-999", "?"};
  fuzz::try_file(bytes, size, [&](const Context& context, const std::string& path) {
    io::read_features(context, {&path, 1}, {}, {.budget = &context}, options);
  });
  fuzz::try_file(bytes, size, [&](const Context& /*context*/, const std::string& path) {
    io::TableReader reader(path, options);
    io::read_training(reader, reader.all_except(std::array<Index, 1>{0}), 0, io::Task::Auto);
  });
  return fuzz::try_file(bytes, size, [&](const Context& context, const std::string& path) {
    auto names = io::TableReader(path, options).columns();
    names.resize(4);
    io::read_regression(context, {&path, 1},
                        {.domain = names[0],
                         .response = names[1],
                         .global = {names[2]},
                         .time = size % 2 == 0 ? names[3] : ""},
                        options);
  });
}
