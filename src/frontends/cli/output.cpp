#include "frontends/cli/output.hpp"

#include <csignal>
#include <filesystem>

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

void print_receipt(const Common& common, const Json& object, const std::string& text) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    print_result(common, object, text);
  } catch (const std::exception& error) {
    say(fmt::format("hetra: the work is stored, but hetra {}\n", error.what()));
  }
}

void require_output(const std::string& output, const std::vector<std::string>& inputs) {
  require_safe_output("-o", output, inputs);
}

bool require_table_output(const std::string& output, const std::vector<std::string>& inputs) {
  require_output(output, inputs);
  return io::is_columnar(output);
}

bool is_same_output(const std::string& one, const std::string& other) {
  const auto resolved = [](const std::string& path) {
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  };
  return !one.empty() && !other.empty() && one != "-" && other != "-" && resolved(one) == resolved(other);
}

void require_report(const std::string& report, const std::vector<std::string>& inputs,
                    const std::vector<std::string>& outputs) {
  if (report == "-") throw InvalidArgument("--report needs a file, such as report.html");
  require_safe_output("--report", report, inputs);
  for (const std::string& output : outputs) {
    if (is_same_output(report, output))
      throw InvalidArgument("--report needs a file that no other output has");
  }
  // Such a file vanishes again, and shows that the folder can take one.
  if (!report.empty()) const io::OutputFile trial(report);
}

void write_report(const std::string& path, std::string_view page) {
  io::OutputFile file(path);
  file.write(page);
  file.commit();
}

void require_one_output(const Common& common, const std::string& path) {
  if (common.json && path == "-") throw InvalidArgument("--json takes standard output, so -o needs a file");
}

}  // namespace hetra::cli
