#include "frontends/cli/output.hpp"

#include <csignal>
#include <filesystem>

#include "hetra/io/output_file.hpp"
#include "hetra/io/table_writer.hpp"
#include "jobs/outputs.hpp"
#include "jobs/waiting.hpp"
#include "support/unicode.hpp"

namespace hetra::cli {
namespace {

bool is_labelled(const io::OutputColumn& column) { return column.type == io::OutputColumn::Type::Labels; }

void write_csv(const std::string& path, std::span<const io::OutputColumn> columns) {
  io::OutputFile file(path);
  std::string line;
  const auto end_line = [&] {
    line.back() = '\n';
    // A lone empty cell would be an empty row, which readers pass over.
    file.write(line.size() == 1 ? "\"\"\n" : line);
    line.clear();
  };
  for (const io::OutputColumn& column : columns) line += io::csv_cell(column.name) + ',';
  end_line();
  for (std::size_t i = 0; i < columns[0].values.size(); ++i) {
    for (const io::OutputColumn& column : columns) {
      const double value = column.values[i];
      if (!std::isnan(value) && is_labelled(column))
        line += io::csv_cell(column.levels[static_cast<std::size_t>(value)]);
      if (!std::isnan(value) && !is_labelled(column)) fmt::format_to(std::back_inserter(line), "{}", value);
      line += ',';
    }
    end_line();
  }
  file.commit();
}

/// NaN is written as null.
Json rows_json(std::span<const io::OutputColumn> columns) {
  Json list = Json::array();
  for (std::size_t i = 0; i < columns[0].values.size(); ++i) {
    Json& row = list.emplace_back();
    for (const io::OutputColumn& column : columns) {
      const double value = column.values[i];
      row[column.name] = is_labelled(column) && !std::isnan(value)
                             ? Json(column.levels[static_cast<std::size_t>(value)])
                             : Json(value);
    }
  }
  return list;
}

}  // namespace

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

void write_table(const Common& common, const Context& context, const std::string& output,
                 std::span<const io::OutputColumn> columns) {
  common.clear_progress();
  if (output == "-") return write_csv(output, columns);
  while_pulsing(context, "writing", [&] {
    io::is_columnar(output) ? io::write_columnar(output, columns) : write_csv(output, columns);
  });
}

void deliver_table(const Common& common, const Context& context, const std::string& output,
                   std::span<const io::OutputColumn> columns, Json object, const char* key,
                   const Notes& notes) {
  const bool is_inline = common.json && output == "-";
  if (is_inline) {
    object[key] = rows_json(columns);
  } else {
    write_table(common, context, output, columns);
  }
  common.note(notes);
  if (!is_inline && output == "-") return;
  (is_inline ? print_result : print_receipt)(
      common, object, fmt::format("Wrote {}: {}\n", output, counted(std::ssize(columns[0].values), "row")));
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
