#include "runner/results.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "hetra/io/output_file.hpp"
#include "hetra/io/table_reader.hpp"

namespace hetra::experiments {
namespace {

// More rows than this are a figure's data, and no use on a terminal.
constexpr std::size_t kMostPrintedRows = 30;

void add_once(std::vector<std::string>& names, const std::string& name) {
  if (std::find(names.begin(), names.end(), name) == names.end()) names.push_back(name);
}

std::string block(const Measurements& summary, const std::string& metric) {
  std::vector<std::string> rows;
  std::vector<std::string> methods;
  std::map<std::pair<std::string, std::string>, std::string> cells;
  std::size_t width = metric.size();
  for (const Measurement& entry : summary) {
    if (entry.metric != metric) continue;
    const std::string row = entry.scenario + "  " + entry.setting;
    add_once(rows, row);
    add_once(methods, entry.method);
    cells[{row, entry.method}] = fmt::format("{:.4g}", entry.value);
    width = std::max(width, row.size());
    if (rows.size() > kMostPrintedRows) return "";
  }
  const auto line = [&](const std::string& head, const auto& cell_of) {
    std::string text = fmt::format("{:<{}}", head, width);
    for (const std::string& method : methods)
      text += fmt::format("  {:>{}}", cell_of(method), std::max<std::size_t>(9, method.size()));
    return text + "\n";
  };
  std::string text = "\n" + line(metric, std::identity());
  for (const std::string& row : rows)
    text += line(row, [&](const std::string& method) { return cells[{row, method}]; });
  return text;
}

}  // namespace

std::string csv_lines(const std::string& table, const Measurements& measurements) {
  std::string text;
  for (const auto& [scenario, setting, method, metric, value] : measurements) {
    text += fmt::format("{},{},{},{},{},{}\n", table, io::csv_cell(scenario), io::csv_cell(setting),
                        io::csv_cell(method), io::csv_cell(metric), value);
  }
  return text;
}

Measurements read_results(const std::filesystem::path& path) {
  io::TableReader reader(path);
  Measurements measurements;
  while (const auto batch = reader.next_batch()) {
    for (Index row = 0; row < batch->rows(); ++row) {
      const auto text = [&](Index column) { return std::string(batch->text(row, column)); };
      measurements.push_back({text(1), text(2), text(3), text(4), std::strtod(text(5).c_str(), nullptr)});
    }
  }
  return measurements;
}

void write_file(const std::filesystem::path& path, const std::string& text) {
  std::filesystem::create_directories(path.parent_path());
  io::OutputFile file(path);
  file.write(text);
  file.commit();
}

Measurements summarise_repeats(const Measurements& repeats) {
  Measurements firsts;
  std::map<std::array<std::string, 4>, std::vector<double>> values;
  const auto key = [](const Measurement& entry) {
    return std::array{entry.scenario, entry.setting, entry.method, entry.metric};
  };
  for (const Measurement& entry : repeats) {
    if (!values.contains(key(entry))) firsts.push_back(entry);
    values[key(entry)].push_back(entry.value);
  }
  Measurements summary;
  for (Measurement entry : firsts) {
    const auto& all = values[key(entry)];
    const auto count = static_cast<double>(all.size());
    entry.value = std::accumulate(all.begin(), all.end(), 0.0) / count;
    summary.push_back(entry);
    if (all.size() == 1) continue;
    double squares = 0;
    for (const double value : all) squares += (value - entry.value) * (value - entry.value);
    summary.push_back({entry.scenario, entry.setting, entry.method, entry.metric + "_sd",
                       std::sqrt(squares / (count - 1))});
  }
  return summary;
}

std::string as_text(const Measurements& summary) {
  std::vector<std::string> metrics;
  for (const Measurement& entry : summary) {
    if (!entry.metric.ends_with("_sd")) add_once(metrics, entry.metric);
  }
  std::string text;
  for (const std::string& metric : metrics) text += block(summary, metric);
  return text;
}

}  // namespace hetra::experiments
