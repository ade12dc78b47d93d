// One model for each of many responses.
#pragma once

#include "hetra/io/batches.hpp"
#include "hetra/io/table_writer.hpp"
#include "jobs/regression/fit_tables.hpp"
#include "jobs/result.hpp"

namespace hetra::jobs {

/// An adjusted p value under this counts as a finding.
constexpr double kFinding = 0.05;

struct EachSettings {
  ModelSettings model;
  MethodSettings method;
  std::vector<std::string> responses;
  diffs::Adjustment adjustment = diffs::Adjustment::FalseDiscovery;

  void declare(Options& options);
  void validate() const;
};

struct FittedEach : io::EachFit {
  std::string formula;
  diffs::Distribution family;
  diffs::Adjustment adjustment = diffs::Adjustment::None;

  /// With a row for each response.
  [[nodiscard]] std::vector<io::OutputColumn> model_columns() const;
  /// With a row for each response and term.
  [[nodiscard]] std::vector<io::OutputColumn> coefficient_columns() const;
  /// Those, followed by the model's.
  [[nodiscard]] std::vector<io::OutputColumn> all_columns() const;
  /// Without the lists of models and coefficients.
  [[nodiscard]] Result result() const;
  [[nodiscard]] Json json() const;
  [[nodiscard]] Notes all_notes() const;

  [[nodiscard]] std::string heading() const;
  /// For each term, the number of findings and the strongest ones.
  [[nodiscard]] TextTable findings_table() const;
  [[nodiscard]] std::string text() const;

 private:
  [[nodiscard]] Json outline() const;
};

/// Collective, and every rank gives the whole tables. `second` has the responses, or is null.
FittedEach fit_each(const Context& context, const Input& table, const Input* second,
                    const EachSettings& settings);
/// The same for responses in memory. Without names they are numbered from 0.
FittedEach fit_each(const Context& context, const Input& table, std::vector<std::string> names,
                    const diffs::Responses& responses, const EachSettings& settings);

}  // namespace hetra::jobs
