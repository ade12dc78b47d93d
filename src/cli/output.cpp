#include "cli/output.hpp"

#include <filesystem>

#include "hetra/io/output_file.hpp"

namespace hetra::cli {

void print_result(const Common& common, const Json& object, const std::string& text) {
  common.clear_progress();
  io::OutputFile out("-");

  out.write(common.json ? json_text(object) + "\n" : text);
  out.commit();
}

void require_distinct_files(const std::string& output, const std::string& input) {
  std::error_code absent;
  if (output != "-" && std::filesystem::equivalent(output, input, absent))
    throw InvalidArgument("-o would replace the input " + input);
}

void require_one_output(const Common& common, const std::string& path) {
  if (common.json && path == "-") throw InvalidArgument("--json takes standard output, so -o needs a file");
}

}  // namespace hetra::cli
