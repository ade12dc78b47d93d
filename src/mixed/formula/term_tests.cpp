// The hypotheses are those of SAS and lmerTest. A term contains another if it has that one's variables and
// further categories. Where none contains it, its own coefficients are tested.
//
// Type III starts from a column for every level of every term. Each is a sum of the fitted terms, which gives
// each fitted coefficient a row M of weights. A term's hypothesis is what its rows leave after regression on
// the rows of the terms that contain it. Type II regresses the term's own columns, and then those that
// contain it, on all others.
#include <Eigen/Cholesky>
#include <algorithm>
#include <unordered_map>

#include "hetra/io/inference.hpp"
#include "mixed/formula/model_terms.hpp"
#include "mixed/formula/variables.hpp"

namespace hetra::io {
namespace {

using Eigen::MatrixXd;
using Group = ModelTerms::Group;

/// For a Gram matrix that may be singular, the least solution.
MatrixXd solved(MatrixXd gram, const MatrixXd& right) {
  gram.diagonal().array() = gram.diagonal().array() * (1 + 1e-11) + 1e-200;
  return gram.ldlt().solve(right);
}

/// Terms as sums of products in which no category has its level 0.
class Monomials {
 public:
  void add(const ModelTerms& terms, const std::string& name) {
    std::map<std::vector<std::pair<Index, Index>>, double> sum{{{}, 1}};
    const auto factors = terms.factors_of(std::span(&name, 1));
    for (const Factor& factor : factors.front()) {
      const auto [variable, values] = terms.coding_of(factor);
      auto last = std::exchange(sum, {});
      for (const auto& [product, weight] : last) {
        const auto times = [&, &product = product, &weight = weight](std::pair<Index, Index> next,
                                                                     double value) {
          auto longer = product;
          if (next.second != 0) longer.insert(std::ranges::upper_bound(longer, next), next);
          if (value != 0) sum[longer] += weight * value;
        };
        if (values.empty()) times({variable, -1}, 1);
        for (Index k = 0; k < std::ssize(values); ++k)
          times({variable, k}, values[k] - (k > 0 ? values[0] : 0));
      }
    }
    auto& own = rows_.emplace_back();
    for (const auto& [product, weight] : sum)
      own.emplace_back(place_of_.try_emplace(product, std::ssize(place_of_)).first->second, weight);
  }

  /// A row for each term that was added.
  [[nodiscard]] MatrixXd matrix() const {
    MatrixXd all = MatrixXd::Zero(std::ssize(rows_), std::ssize(place_of_));
    for (Index i = 0; i < all.rows(); ++i) {
      for (const auto& [place, weight] : rows_[i]) all(i, place) = weight;
    }
    return all;
  }

 private:
  std::map<std::vector<std::pair<Index, Index>>, Index> place_of_;
  std::vector<std::vector<std::pair<Index, double>>> rows_;
};

class Hypotheses {
 public:
  Hypotheses(const Design& design, const diffs::FixedEffects& effects)
      : design_(design), terms_(design), count_(std::ssize(effects.terms)) {
    for (const std::string& term : effects.terms) place_of_.emplace(term, std::ssize(place_of_));
    for (const diffs::Alias& alias : design.aliases) alias_of_.emplace(alias.term, &alias);
  }

  [[nodiscard]] const std::vector<Group>& groups() const { return terms_.fixed(); }

  /// Whether the fit has the covariances of all the group's terms.
  [[nodiscard]] bool is_known(const Group& group) const {
    return std::ranges::all_of(group.terms, [&](const std::string& term) {
      return place_of_.contains(term) || alias_of_.contains(term);
    });
  }

  [[nodiscard]] std::vector<const Group*> containing(const Group& group) const {
    std::vector<const Group*> found;
    for (const Group& other : groups()) {
      if (other.numbers == group.numbers && other.atoms.size() > group.atoms.size() &&
          std::ranges::includes(other.atoms, group.atoms))
        found.push_back(&other);
    }
    return found;
  }

  /// `gram` is that of the fitted terms, and is needed for type II.
  [[nodiscard]] Matrix contrasts(const Group& group, TestType type, const Matrix& gram) {
    const auto own = places_of({&group});
    const auto larger = containing(group);
    const auto outer = places_of(larger);
    MatrixXd rows = MatrixXd::Zero(std::ssize(own), count_);
    rows(Eigen::all, own).setIdentity();
    // lmerTest's degrees of freedom for a model's only term are those of type II's rows.
    const bool is_alone = std::ssize(groups()) == (groups()[0].name == kInterceptName ? 2 : 1);
    if (!own.empty() && (outer.empty() ? is_alone && own.size() > 1 : type == TestType::Two)) {
      eliminate(own, outer, gram, rows);
    } else if (!own.empty() && !outer.empty()) {
      const MatrixXd weights = level_weights(group, larger);
      const MatrixXd of_outer = weights(outer, Eigen::all);
      rows(Eigen::all, outer) =
          -solved(of_outer * of_outer.transpose(), of_outer * MatrixXd(weights(own, Eigen::all).transpose()))
               .transpose();
    }
    return Matrix(MatrixView::column_major(rows.data(), rows.rows(), rows.cols()));
  }

 private:
  [[nodiscard]] std::vector<Index> places_of(const std::vector<const Group*>& chosen) const {
    std::vector<Index> places;
    for (const Group* group : chosen) {
      for (const std::string& term : group->terms) {
        if (place_of_.contains(term) && !alias_of_.contains(term)) places.push_back(place_of_.at(term));
      }
    }
    return places;
  }

  /// The term's rows of Gaussian elimination, once all other terms but the `outer` ones have gone.
  void eliminate(const std::vector<Index>& own, const std::vector<Index>& outer, const Matrix& gram,
                 MatrixXd& rows) const {
    const auto all = Eigen::Map<const MatrixXd>(gram.data(), count_, count_);
    std::vector<Index> kept = own;
    kept.insert(kept.end(), outer.begin(), outer.end());
    std::vector<const Group*> every;
    for (const Group& group : groups()) every.push_back(&group);
    auto others = places_of(every);
    std::erase_if(others, [&](Index place) { return std::ranges::count(kept, place) > 0; });
    MatrixXd left = all(own, kept);
    if (!others.empty()) left -= MatrixXd(all(own, others)) * solved(all(others, others), all(others, kept));
    for (Index k = 0; k < left.rows(); ++k) {
      left.row(k) *= left(k, k) > 0 ? 1 / left(k, k) : 0;
      for (Index i = k + 1; i < left.rows(); ++i) left.row(i) -= left(i, k) * left.row(k);
    }
    rows(Eigen::all, kept) = left;
  }

  /// M, as far as it bears on the term and those that contain it.
  [[nodiscard]] MatrixXd level_weights(const Group& group, const std::vector<const Group*>& larger) {
    if (!with_levels_) with_levels_ = std::make_unique<ModelTerms>(design_, true);
    std::vector<std::string> fitted;
    std::vector<std::string> full;
    for (std::size_t g = 0; g < groups().size(); ++g) {
      const Group& each = groups()[g];
      const auto lies_in = [&](const Group* outer) {
        return std::ranges::includes(outer->atoms, each.atoms);
      };
      // Without an intercept, the first category stands for it.
      if (each.numbers != group.numbers || !(each.is_constant || std::ranges::any_of(larger, lies_in)))
        continue;
      std::ranges::copy(each.terms, std::back_inserter(fitted));
      std::ranges::copy(with_levels_->fixed()[g].terms, std::back_inserter(full));
    }
    Monomials monomials;
    for (const std::string& term : fitted) monomials.add(terms_, term);
    for (const std::string& term : full) monomials.add(*with_levels_, term);
    const MatrixXd all = monomials.matrix();
    const MatrixXd of_fitted = all.topRows(std::ssize(fitted));
    const MatrixXd local = solved(of_fitted * of_fitted.transpose(),
                                  of_fitted * MatrixXd(all.bottomRows(std::ssize(full)).transpose()));
    MatrixXd weights = MatrixXd::Zero(count_, local.cols());
    for (Index k = 0; k < local.rows(); ++k) add_row(fitted[k], local.row(k), weights);
    return weights;
  }

  /// A term without a coefficient passes its weights to those whose sum it is.
  void add_row(const std::string& term, const Eigen::RowVectorXd& row, MatrixXd& weights) const {
    if (const auto alias = alias_of_.find(term); alias != alias_of_.end()) {
      for (const auto& [other, weight] : alias->second->weights) add_row(other, weight * row, weights);
    } else if (place_of_.contains(term)) {
      weights.row(place_of_.at(term)) += row;
    }
  }

  const Design& design_;
  ModelTerms terms_;
  std::unique_ptr<ModelTerms> with_levels_;
  Index count_;
  std::unordered_map<std::string_view, Index> place_of_;
  std::unordered_map<std::string_view, const diffs::Alias*> alias_of_;
};

/// A count's rows have the weights of its fit, as in the package car.
Matrix gram_for(const diffs::Fit& fit, const diffs::FixedEffects& effects) {
  if (diffs::traits_of(fit.family).has_noise) return fit.design_gram;
  const Index count = effects.covariance.rows();
  const MatrixXd precision = solved(Eigen::Map<const MatrixXd>(effects.covariance.data(), count, count),
                                    MatrixXd::Identity(count, count));
  return Matrix(MatrixView::row_major(precision.data(), count, count));
}

bool differs_by_subgroup(const Matrix& contrasts, const diffs::Fit& fit) {
  for (Index i = 0; i < contrasts.rows() && fit.subgroups.size() > 1; ++i) {
    const auto weights = contrasts.row(i).subspan(fit.global.size(), fit.subgroups[0].coefficients.size());
    if (std::ranges::any_of(weights, [](double weight) { return std::abs(weight) > 1e-6; })) return true;
  }
  return false;
}

/// Of a category whose coefficients have no covariances.
void add_sparse_test(const diffs::Fit& fit, const std::string& name, std::vector<TermTest>& tests) {
  for (const diffs::LevelEffects& factor : fit.factors) {
    if (!factor.is_random() && factor.name == name) tests.push_back({name, -1, factor.test});
  }
}

}  // namespace

std::vector<std::string> fixed_terms(const Design& design) {
  std::vector<std::string> names;
  const ModelTerms terms(design);
  for (const Group& group : terms.fixed()) std::ranges::copy(group.terms, std::back_inserter(names));
  return names;
}

std::vector<TermTest> term_tests(const Design& design, const diffs::Fit& fit, TestType type, bool of_plain) {
  if (of_plain && !fit.plain_effects) return {};
  const diffs::FixedEffects& first = of_plain ? *fit.plain_effects : fit.subgroups[0].effects;
  Hypotheses hypotheses(design, first);
  const Matrix gram = gram_for(fit, first);
  const auto is_known = [&](const Group* each) { return hypotheses.is_known(*each); };
  std::vector<TermTest> tests;
  for (const Group& group : hypotheses.groups()) {
    const auto larger = hypotheses.containing(group);
    if (group.name == kInterceptName || !std::ranges::all_of(larger, is_known)) continue;
    if (!is_known(&group)) {
      if (larger.empty() && !of_plain) add_sparse_test(fit, group.name, tests);
      continue;
    }
    const Matrix contrasts = hypotheses.contrasts(group, type, gram);
    const bool differs = !of_plain && differs_by_subgroup(contrasts, fit);
    if (!differs && contrasts.rows() > 0) tests.push_back({group.name, -1, first.test(contrasts)});
    for (Index s = 0; differs && s < std::ssize(fit.subgroups); ++s)
      tests.push_back({group.name, s, fit.subgroups[s].effects.test(contrasts)});
  }
  std::erase_if(tests, [](const TermTest& each) { return each.test.df == 0; });
  return tests;
}

}  // namespace hetra::io
