#include "cli/output.hpp"

#include "hetra/io/output_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "jobs/outputs.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {

void print_result(const Common& common, const Json& object, const std::string& text) {
  common.clear_progress();
  io::OutputFile out("-");

  out.write(common.json ? json_text(object) + "\n" : printable(text, Lines::Kept));
  out.commit();
}

void require_output(const std::string& output, const std::vector<std::string>& inputs) {
  require_safe_output("-o", output, inputs);
}

bool require_table_output(const std::string& output, const std::vector<std::string>& inputs) {
  require_output(output, inputs);
  return io::is_columnar(output);
}

void require_one_output(const Common& common, const std::string& path) {
  if (common.json && path == "-") throw InvalidArgument("--json takes standard output, so -o needs a file");
}

}  // namespace hetra::cli
