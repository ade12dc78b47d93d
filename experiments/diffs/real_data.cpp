#include "diffs/real_data.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <memory>

#include "hetra/io/table_reader.hpp"

namespace hetra::experiments {
namespace {

constexpr Index kVaryingGenes = 12;

Domains domains_from(diffs::Terms terms, std::map<std::string, Matrix>&& by_name) {
  Domains domains{std::move(terms)};
  auto rows = std::make_shared<std::vector<Matrix>>();
  for (auto& [name, values] : by_name) {
    domains.names.push_back(name);
    rows->push_back(std::move(values));
  }
  domains.rows = [rows](Index domain) { return (*rows)[domain]; };
  return domains;
}

Dense own_estimates(const Context& context, const diffs::Summaries& summaries) {
  const auto any = diffs::Variances::isotropic(1, 1, std::ssize(summaries.terms().varying));
  return as_dense(estimate_domains(context, summaries, any).coefficients);
}

}  // namespace

Domains climate_domains(const Run& run, Climate version) {
  io::TableReader reader(run.data_file("nclimdiv.csv.gz"));
  const auto at = reader.select(
      std::vector<std::string>{"division", "year", "month", "pdsi", "phdi", "pcpn", "zndx", "tavg"});
  const diffs::Terms terms{{"summer", "fall", "winter", "pdsi", "phdi"}, {"(Intercept)", "pcpn", "zndx"}};
  std::map<std::string, Matrix> divisions;
  while (const auto batch = reader.next_batch()) {
    for (Index row = 0; row < batch->rows(); ++row) {
      const std::string name(batch->text(row, at[0]));
      if (run.quick && divisions.size() == 40 && !divisions.contains(name))
        return domains_from(terms, std::move(divisions));
      const double year = batch->number(row, at[1]);
      const auto month = static_cast<int>(batch->number(row, at[2]));
      if (version == Climate::AsPublished && year > 2020) continue;
      const auto value = [&](Index k, double code) {
        return version == Climate::AsPublished && year == 2020 && month >= 8 ? code
                                                                             : batch->number(row, at[k]);
      };
      const auto in_season = [&](int season) { return static_cast<double>(month % 12 / 3 == season); };
      divisions.try_emplace(name, 0, 9)
          .first->second.append_row(std::array{in_season(2), in_season(3), in_season(0), value(3, -99.99),
                                               value(4, -99.99), 1.0, value(5, -9.99), value(6, -99.99),
                                               value(7, -99.9)});
    }
  }
  return domains_from(terms, std::move(divisions));
}

std::optional<Domains> gene_domains(const Run& run) {
  const std::string path = run.data_file("isoprenoid.csv.gz");
  if (!std::filesystem::exists(path)) {
    fmt::print(stderr, "{}: {} is absent, so its rows are left out\n", run.table, path);
    return std::nullopt;
  }
  io::TableReader reader(path);
  const auto at = reader.select(std::vector<std::string>{"sample", "gene", "pathway", "expression"});
  std::map<std::string, std::map<std::string, double>> responses;
  std::map<std::string, std::map<std::string, double>> predictors;
  while (const auto batch = reader.next_batch()) {
    for (Index row = 0; row < batch->rows(); ++row) {
      auto& genes = batch->text(row, at[2]) == "plastidial" ? responses : predictors;
      genes[std::string(batch->text(row, at[1]))][std::string(batch->text(row, at[0]))] =
          batch->number(row, at[3]);
    }
  }
  const auto with_order = [&](const std::vector<std::string>& genes) {
    std::map<std::string, Matrix> by_gene;
    for (const auto& [gene, samples] : responses) {
      for (const auto& [sample, expression] : samples) {
        std::vector<double> row(genes.size() + 1, expression);
        for (std::size_t j = 0; j < genes.size(); ++j) row[j] = predictors.at(genes[j]).at(sample);
        by_gene.try_emplace(gene, 0, std::ssize(row)).first->second.append_row(row);
      }
    }
    const auto cut = genes.end() - std::min(kVaryingGenes, std::ssize(genes));
    return domains_from({{genes.begin(), cut}, {cut, genes.end()}}, std::move(by_gene));
  };

  std::vector<std::string> genes;
  genes.reserve(predictors.size());
  for (const auto& entry : predictors) genes.push_back(entry.first);
  const Domains any_order = with_order(genes);
  const Dense estimates = own_estimates(run.context, any_order.summarise(run.context, any_order.all()));
  std::map<std::string, double> variation;
  for (Index j = 0; j < estimates.cols(); ++j)
    variation[genes[j]] = (estimates.col(j).array() - estimates.col(j).mean()).square().sum();
  std::sort(genes.begin(), genes.end(),
            [&](const auto& a, const auto& b) { return variation[a] < variation[b]; });
  return with_order(genes);
}

diffs::Variances authors_variances(const Context& context, const diffs::Summaries& summaries) {
  const Dense estimates = own_estimates(context, summaries);
  double total = 0;
  for (Index i = 0; i < summaries.domains(); ++i) total += squared_error(summaries, i, estimates.row(i));
  const double variance = total / static_cast<double>(summaries.total_rows() - estimates.size());
  return diffs::Variances::isotropic(variance, variance, std::ssize(summaries.terms().varying));
}

}  // namespace hetra::experiments
