// A part is JSON lines: one object for the whole, and then one for each domain. So it is read and written a
// domain at a time, and a site can look at what it is about to send.
#include <filesystem>

#include "files/input_file.hpp"
#include "hetra/io/output_file.hpp"
#include "hetra/io/parts.hpp"
#include "storage/design.hpp"

namespace hetra::io {
namespace {

constexpr std::string_view kPartFormat = "hetra-summaries";
constexpr int kPartVersion = 2;

Json sums_to_json(const diffs::DomainSums::Part& part, Index width) {
  std::vector<double> lower;
  for (Index i = 0; i < width; ++i)
    lower.insert(lower.end(), &part.gram[i * width], &part.gram[i * width + i] + 1);
  return {{"rows", part.rows}, {"sums", lower}};
}

diffs::DomainSums::Part sums_from_json(const Json& json, Index width) {
  const auto lower = json.at("sums").get<std::vector<double>>();
  if (std::ssize(lower) != width * (width + 1) / 2) throw DataError("a domain has the wrong number of sums");
  diffs::DomainSums::Part part{json.at("rows").get<Index>(), std::vector<double>(width * width)};
  auto next = lower.begin();
  for (Index i = 0; i < width; ++i) {
    for (Index j = 0; j <= i; ++j) part.gram[i * width + j] = part.gram[j * width + i] = *next++;
  }
  return part;
}

RegressionData read_part(std::string_view text) {
  const auto next_line = [&] {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(text.size(), line.size() + 1));
    return parse_json(line);
  };
  const Json head = next_line();
  require_format(head, kPartFormat, kPartVersion);
  RegressionData part{diffs::Summaries({head.at("global_terms"), head.at("varying_terms")}),
                      design_from_json(head.at("design")), head.at("dropped_rows"),
                      head.at("incomplete_columns")};
  part.has_pooled_products = head.value("pooled_products", false);
  const diffs::Centring centring{head.at("intercept"), head.at("origin")};
  const Index width = part.summaries.terms().size() + 1;
  for (Index i = 0; i < head.at("domains").get<Index>(); ++i) {
    const Json domain = next_line();
    diffs::DomainSums sums{domain.at("name"), sums_from_json(domain, width)};
    for (const Json& third : domain.at("thirds")) sums.thirds.push_back(sums_from_json(third, width));
    sums.log_weights = domain.value("log_weights", 0.0);
    part.summaries.add(sums, centring);
    if (part.summaries.domains() != i + 1)
      throw DataError(fmt::format("it has the domain '{}' twice", sums.name));
    if (head.at("has_subgroups").get<bool>()) part.subgroups.push_back(domain.at("subgroup"));
  }
  if (text.find_first_not_of(" \r\n") != std::string_view::npos)
    throw DataError("it goes on past its last domain; give each part as a file of its own");
  return part;
}

}  // namespace

bool is_part(const std::string& path) {
  std::error_code ignored;
  return path != "-" && std::filesystem::is_regular_file(path, ignored) &&
         InputFile(path).next_piece().starts_with(fmt::format(R"({{"format":"{}")", kPartFormat));
}

RegressionData load_part(const std::string& path) {
  const std::string text = InputFile(path).read_all();
  return naming_source(path, "file of summaries", [&] { return read_part(text); });
}

void save_part(const RegressionData& part, const std::string& path) {
  const diffs::Summaries& summaries = part.summaries;
  const diffs::Centring centring = summaries.mean_centring();
  OutputFile file(path);
  file.write(dump({{"format", kPartFormat},
                   {"version", kPartVersion},
                   {"design", design_to_json(part.design)},
                   {"global_terms", summaries.terms().global},
                   {"varying_terms", summaries.terms().varying},
                   {"origin", centring.origin},
                   {"intercept", centring.intercept},
                   {"dropped_rows", part.dropped_rows},
                   {"incomplete_columns", part.incomplete_columns},
                   {"has_subgroups", !part.subgroups.empty()},
                   {"pooled_products", part.has_pooled_products},
                   {"domains", summaries.domains()}}) +
             "\n");
  const Index width = summaries.terms().size() + 1;
  for (Index i = 0; i < summaries.domains(); ++i) {
    const diffs::DomainSums sums = summaries.sums_of(i, centring);
    Json domain{{"name", sums.name}};
    if (!part.subgroups.empty()) domain["subgroup"] = part.subgroups[i];
    domain.update(sums_to_json(sums.all, width));
    if (sums.log_weights != 0) domain["log_weights"] = sums.log_weights;
    domain["thirds"] = Json::array();
    for (const auto& third : sums.thirds) domain["thirds"].push_back(sums_to_json(third, width));
    file.write(dump(domain) + "\n");
  }
  file.commit();
}

}  // namespace hetra::io
