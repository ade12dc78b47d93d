// What `Simulator` holds. The back end draws the Gaussian, binomial, Poisson and negative binomial responses
// whose rows are independent given their effects, and the host all others.
#pragma once

#include <unordered_map>

#include "core/job.hpp"
#include "core/staging.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/prediction/response_model.hpp"

namespace hetra::diffs {

/// The domains, or a further random factor.
struct DrawnTerm {
  explicit DrawnTerm(const Matrix& covariance)
      : root(matrix_power(as_dense(covariance), 0.5)), values(0, covariance.rows()) {}

  /// A row for each level.
  Dense effects(Random& random) const {
    Normal normal;
    Dense standard(std::ssize(is_drawn), root.rows());
    for (double& cell : std::span(standard.data(), standard.size())) cell = normal(random);
    return product(standard, root);
  }

  void add_to(std::span<double> predictors, const Dense& of_levels) const {
    for (Index i = 0; i < values.rows(); ++i) {
      if (is_drawn[level_of[i]]) predictors[i] += of_levels.row(level_of[i]).dot(as_vector(values.row(i)));
    }
  }

  Dense root;
  Matrix values;
  std::vector<Index> level_of;
  std::vector<bool> is_drawn;  ///< for each level that some row has
  std::unordered_map<Index, Index> place_of;
};

class Drawing {
 public:
  Drawing(Model given, bool keeps_effects);

  void add(const std::string& domain, std::span<const double> terms, const RowDetails& details);
  /// All of them. They have the model's terms and factors.
  void add(const Observations& rows);

  [[nodiscard]] const Model& model() const { return predictor_.model(); }
  [[nodiscard]] Index rows() const { return std::ssize(predictors_); }
  [[nodiscard]] double trials(Index row) const { return outcomes_[row].trials; }

  /// Of the rows that have been added. It must not outlive the drawing or the job.
  class Batches {
   public:
    Batches(const Drawing& drawing, const Job& job, std::uint64_t seed);
    /// In the job's back end, with a row for each replicate.
    [[nodiscard]] backend::Buffer<double> draw(Index first, Index count) const;

   private:
    void send();

    const Drawing& drawing_;
    const Job& job_;
    std::uint64_t seed_;
    bool is_sent_ = false;
    Index effects_ = 0, width_ = 0;
    backend::Buffer<double> fixed_parts_, loadings_, sizes_;
    backend::Buffer<Index> effect_of_;
  };

 private:
  /// Adds a Gaussian model's noise to the predictors.
  void add_noise(const GroupedRows& domains, Random& random, std::span<double> out) const;
  void draw_on_host(const GroupedRows& domains, Random random, std::span<double> out) const;

  Predictor predictor_;
  ResponseModel responses_;
  bool keeps_effects_;
  std::vector<DrawnTerm> terms_;
  Dense centres_;  ///< about their mean
  std::vector<double> shares_;
  std::unordered_map<std::string, Index> fitted_;  ///< each of the model's domains, with its subgroup

  // Of the rows that were added.
  std::unordered_map<std::string, Index> place_of_;
  std::vector<Index> subgroup_of_;          ///< for each domain, or -1
  std::vector<double> predictors_, times_;  ///< the first without the effects that are drawn
  std::vector<backend::Outcome> outcomes_;
};

/// Whether the back end has written out its likelihood and its draws.
bool has_usual_link(Distribution family);

}  // namespace hetra::diffs
