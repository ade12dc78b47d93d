#include "subgroups/cross_validation.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "mixed/crossproducts/segment_grams.hpp"
#include "mixed/inference/fit_result.hpp"
#include "mixed/model/covariance_forms.hpp"
#include "subgroups/mixture/mixture_search.hpp"

namespace hetra::diffs {
namespace {

// The subgroups were found with the held-out rows in sight, which flatters them a little. So their gain must
// be well past chance.
constexpr double kWinningZ = 2.5;
// EM starts from the estimates for all rows, and so has not far to go.
constexpr int kRefittingSteps = 10;

using FoldChoice = std::array<bool, Folds::kCount>;

class HeldOut {
 public:
  HeldOut(const Job& job, const Sums& sums, std::span<const std::string> outliers) : job_(job), sums_(sums) {
    for (const auto& entry : sums.folds.domains) {
      if (!std::ranges::binary_search(outliers, entry.first)) tested_.push_back(&entry);
    }
    errors_.fill(Eigen::VectorXd::Zero(std::ssize(tested_)));
  }

  /// Predicts the chosen folds from the others, with each of the two models.
  void predict(const FoldChoice& is_held, bool refits, const std::array<const Regression*, 2>& models,
               std::span<const double> shares) {
    if (job_.ranks().total(std::ssize(tested_)) == 0) return;
    const Sums seen = part(is_held, false);
    const Sums held = part(is_held, true);
    const ReducedDomains domains(job_, job_.host(), DomainSet::all(seen));
    constexpr std::array kWhole{1.0};
    for (Index model = 0; model < 2; ++model) {
      const Regression& regression = *models.at(model);
      const Matrix varying = expected_coefficients(domains, regression, model == 0 ? kWhole : shares, refits);
      auto weights = residual_weights(global_coefficients(regression, sums_.global()), sums_.varying());
      for (Index i = 0; i < held.size(); ++i) {
        std::ranges::transform(varying.row(i), weights.begin() + sums_.global(), std::negate());
        const Dense gram = unpack_symmetric(held.grams.row(i).data(), sums_.width());
        if (seen.rows[i] > 0)
          errors_.at(model)(i) += as_vector(weights).dot(gram.lazyProduct(as_vector(weights)));
      }
    }
    for (Index i = 0; i < held.size(); ++i) rows_ += seen.rows[i] > 0 ? held.rows[i] : 0;
  }

  [[nodiscard]] std::optional<Comparison> comparison() const {
    const Eigen::VectorXd gains = errors_[0] - errors_[1];
    std::array totals{errors_[0].sum(), errors_[1].sum(), gains.squaredNorm(),
                      static_cast<double>((errors_[0].array() > 0).count()), static_cast<double>(rows_)};
    job_.ranks().sum(totals);
    const auto [plain, subgroups, squared_gains, domains, rows] = totals;
    if (domains < 2) return std::nullopt;
    const double gain = plain - subgroups;
    const double variance = (squared_gains - gain * gain / domains) * domains / (domains - 1);
    const double z = variance > 0 ? gain / std::sqrt(variance) : 0;
    return Comparison{static_cast<Index>(rows), plain / rows, subgroups / rows, z, z > kWinningZ};
  }

 private:
  /// The sums of the folds whose choice is `wanted`.
  [[nodiscard]] Sums part(const FoldChoice& choice, bool wanted) const {
    Sums part{.terms = sums_.terms, .grams = Matrix(std::ssize(tested_), sums_.grams.columns())};
    for (const auto* entry : tested_) {
      part.names.push_back(entry->first);
      part.rows.push_back(0);
      for (Index fold = 0; fold < Folds::kCount; ++fold) {
        if (choice.at(fold) != wanted) continue;
        part.rows.back() += entry->second.rows.at(fold);
        part.add_square(part.size() - 1, entry->second.grams.row(fold));
      }
    }
    return part;
  }

  /// Each domain's varying coefficients, averaged over the subgroups by their probability.
  static Matrix expected_coefficients(const ReducedDomains& domains, const Regression& regression,
                                      std::span<const double> shares, bool refits) {
    const VarianceComponents components = components_of(regression.variances);
    const Eigen::VectorXd global = global_coefficients(regression, domains.global());
    const Dense basis = standard_basis(domains, Covariance::Diagonal);
    MixtureLikelihood likelihood(domains, basis, global, components.noise);
    Mixture mixture = as_mixture(regression, shares, components, basis);
    for (int step = 0; refits && step < kRefittingSteps && domains.rows() > 0; ++step)
      move_centres(likelihood.sums(mixture, false), mixture);
    const Matrix probabilities = likelihood.assign(mixture, mixture.covariance).probabilities;
    const Dense centres = std::sqrt(components.noise) * product(mixture.centres, basis.transpose());
    return with_predicted_effects(domains, global, components, product(as_dense(probabilities), centres), {})
        .first;
  }

  const Job& job_;
  const Sums& sums_;
  std::vector<const std::pair<const std::string, Folds::Domain>*> tested_;
  /// Each domain's sums of squares: of the plain model, and through the subgroups.
  std::array<Eigen::VectorXd, 2> errors_;
  Index rows_ = 0;
};

}  // namespace

CrossValidation compare_on_held_out_rows(const Job& job, const Sums& sums,
                                         std::span<const std::string> outliers,
                                         const Regression& with_subgroups, std::span<const double> shares,
                                         const Regression& plain) {
  const std::array models{&plain, &with_subgroups};
  HeldOut known(job, sums, outliers);
  for (Index third = 0; third < Folds::kThirds; ++third) {
    FoldChoice is_held{};
    is_held.at(third) = true;
    is_held[Folds::kFew] = third == 0;
    known.predict(is_held, true, models, shares);
  }
  // A new domain meets centres that the others' many rows have settled, so these are not fitted again.
  HeldOut placed(job, sums, outliers);
  placed.predict({true, true, true, false}, false, models, shares);
  return {known.comparison(), placed.comparison()};
}

}  // namespace hetra::diffs
