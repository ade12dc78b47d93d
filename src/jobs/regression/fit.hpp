#pragma once

#include "hetra/batches.hpp"
#include "hetra/io/inference.hpp"
#include "hetra/note.hpp"
#include "jobs/input.hpp"

namespace hetra::jobs {

/// Of a fit to summaries, whose terms are settled.
struct MethodSettings {
  bool is_pairwise = false;
  std::optional<double> noise_variance;
  std::optional<double> effect_variance;
  std::optional<int> subgroup_count;
  diffs::MixtureOptions mixture;
  diffs::PairwiseOptions pairwise;
  bool keeps_rows = false;
  io::TestType tests = io::TestType::Three;
  std::string quadrature = "auto";

  void declare(Options& options);
  /// Only those that a fit without a search has.
  void declare_likelihood(Options& options);
  void validate() const;
  /// For a model of so many varying terms.
  [[nodiscard]] diffs::MixtureOptions mixture_options(Index varying_terms) const;
};

/// Which columns a regression reads, and how.
struct ModelSettings {
  io::RegressionColumns columns;
  io::TableOptions tables;

  void declare(Options& options);
  /// Only those that go with a formula, and without a search.
  void declare_beside_formula(Options& options);
  void validate() const;
  /// Parts have their columns, and tables need them.
  [[nodiscard]] bool has_columns() const;
  /// As far as the columns show it.
  [[nodiscard]] diffs::Plan plan() const;
  void require_columns() const;
  [[nodiscard]] io::RegressionData read(const Context& context, const Input& table) const;
};

struct FitSettings {
  ModelSettings model;
  MethodSettings method;
  Index bootstrap = 0;

  void declare(Options& options);
  void validate() const;
  /// As far as the options show it.
  [[nodiscard]] diffs::Plan plan() const;
};

struct NamedCoefficient {
  std::string term;
  diffs::Coefficient value;
};

using Coefficients = std::vector<NamedCoefficient>;

std::vector<std::string> terms_of(const Coefficients& coefficients);

struct Fitted {
  std::shared_ptr<const diffs::Summaries> summaries;  ///< without the aliased terms
  io::Design design;
  std::vector<std::string> aliased;
  Index dropped_rows = 0;
  std::vector<std::string> incomplete_columns;
  std::optional<io::WholeNumbers> whole_response;
  Notes on_reading;
  std::string method;
  diffs::Fit fit;
  Coefficients global;  ///< with those that the fit stores sparsely in their places
  bool keeps_rows = false;
  io::TestType test_type = io::TestType::Three;
  std::vector<io::TermTest> tests, plain_tests;
  std::optional<diffs::Bootstrap> bootstrap;

  [[nodiscard]] io::Design stored_design() const { return io::design_for(design, fit); }
  /// Of this rank's domains.
  [[nodiscard]] io::RegressionModel model() const {
    io::RegressionModel made{stored_design(), diffs::make_model(*summaries, fit)};
    made.model.keeps_rows = keeps_rows;
    return made;
  }
};

/// Drops aliased terms, and then takes the table's own subgroups or else searches. Collective.
Fitted fit_table(const Context& context, const Input& table, const FitSettings& settings);

/// The same for summaries that are shared out, with each domain's subgroup or with none. They are copied only
/// if a term is aliased. To predict, each term is the column of its name, and the domain is the column
/// "domain".
Fitted fit_summaries(const Context& context, std::shared_ptr<const diffs::Summaries> summaries,
                     const std::vector<std::string>& subgroups, const MethodSettings& settings);
/// Whether `fit_summaries` could have made it.
bool is_of_summaries(const io::Design& design);

}  // namespace hetra::jobs
