#include "mixed/solver/blocked_cholesky.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "mixed/solver/dense_blocks.hpp"

namespace hetra::diffs {
namespace {

using Eigen::VectorXd;

// Under separation some rows' weights vanish, and with them a direction of the information.
constexpr double kSeparationRidge = 1e-13;

double inner(const double* a, const double* b, Index count) {
  double sum = 0;
  for (Index k = 0; k < count; ++k) sum += a[k] * b[k];
  return sum;
}

}  // namespace

BlockedCholesky::BlockedCholesky(const Job& job, const MixedDesign& design, const Reweighting& rows)
    : job_(job),
      design_(design),
      rows_(rows),
      sparsity_(design),
      r_(design.lead().columns.width),
      held_(design.fixed) {
  // The border has three more of its size beside it.
  job.require_memory(
      size_product(sparsity_.cells, sizeof(double)) +
          size_product(3, design.fixed, sparsity_.random + design.fixed, sizeof(double)),
      fmt::format("the equations of {} coefficients and {} further effects", design.fixed, sparsity_.random));
  for (Index column = 0; column < std::ssize(design.dense_at); ++column) {
    if (design.dense_at[column] >= 0) dense_.emplace_back(column, sparsity_.random + design.dense_at[column]);
  }
  cells_.resize(sparsity_.cells);
  entries_.resize(sparsity_.slots.size());
  couplings_.resize(sparsity_.unknowns.size() * r_);
}

Eigen::Map<Dense> BlockedCholesky::component(std::size_t c) {
  const Index first = sparsity_.components[c];
  const Index size = sparsity_.components[c + 1] - first;
  return {&cell(first, first), size, size};
}

Eigen::Map<Dense> BlockedCholesky::border() {
  return {&cell(sparsity_.random, 0), design_.fixed, sparsity_.random + design_.fixed};
}

Index BlockedCholesky::count_of(Index level, Unknowns unknowns) const {
  return unknowns == Unknowns::All ? std::ssize(sparsity_.unknowns_of(level))
                                   : sparsity_.random_counts[level];
}

void BlockedCholesky::leading_entries(Index row, double* entries) const {
  const double* z = design_.rows.row(row).data() + design_.lead().columns.first;
  for (Index k = 0; k < r_; ++k) {
    entries[k] = 0;
    for (Index j = 0; j < r_; ++j) entries[k] += z[j] * leading_factor_(j, k);
  }
}

void BlockedCholesky::whiten(Index level, double* vectors, Index count) const {
  const double* l = levels_.choleskys.row(level * r_).data();
  for (double* v = vectors; v < vectors + count * r_; v += r_) {
    for (Index i = 0; i < r_; ++i) v[i] = (v[i] - inner(l + i * r_, v, i)) / l[i * r_ + i];
  }
}

void BlockedCholesky::set_entries(const Factors& factors) {
  double* entry = entries_.data();
  for (Index row = 0; row < design_.size(); ++row) {
    for (Index t = 0; t < std::ssize(factors); ++t) {
      const auto [first, width] = design_.random[t].columns;
      for (Index k = 0; t != design_.leading && k < width; ++k, ++entry) {
        *entry = 0;
        for (Index j = 0; j < width; ++j) *entry += design_.rows(row, first + j) * factors[t](j, k);
      }
    }
    for (const SparseBlock& block : design_.blocks) {
      for (Index k = 0; k < block.columns.width; ++k) *entry++ = design_.value(block, row, k);
    }
  }
}

void BlockedCholesky::add_rows(Index level) {
  const bool has_fixed = unknowns_ == Unknowns::All;
  const Index used = has_fixed ? sparsity_.entries : sparsity_.random_entries;
  const auto unknowns = sparsity_.unknowns_of(level);
  double* v = coupling(level);
  std::fill_n(v, unknowns.size() * r_, 0.0);
  std::vector<double> leading(r_);
  for (Index row = design_.starts[level]; row < design_.starts[level + 1]; ++row) {
    const std::int32_t* slots = sparsity_.slots.data() + row * sparsity_.entries;
    const double* entries = entries_.data() + row * sparsity_.entries;
    const backend::Expansion& expansion = rows_.expansions()[row];
    leading_entries(row, leading.data());
    for (Index e = 0; e < used; ++e) {
      if (slots[e] < 0) continue;
      const Index a = unknowns[slots[e]];
      const double weighted = expansion.weight * entries[e];
      right_[a] += expansion.score * entries[e];
      for (Index k = 0; k < r_; ++k) v[slots[e] * r_ + k] += weighted * leading[k];
      for (Index other = 0; other <= e; ++other) {
        if (slots[other] >= 0) cell(a, unknowns[slots[other]]) += weighted * entries[other];
      }
      if (!has_fixed) continue;
      for (const auto& [column, b] : dense_) cell(a, b) += weighted * design_.rows(row, column);
    }
  }
}

void BlockedCholesky::eliminate(Index level) {
  const Index count = count_of(level, unknowns_);
  const auto unknowns = sparsity_.unknowns_of(level);
  const double* v = coupling(level);
  whiten(level, coupling(level), count);
  for (Index i = 0; i < count; ++i) {
    double* row = cells_.data() + sparsity_.row_starts[unknowns[i]];
    for (Index k = 0; k < r_; ++k) {
      const double own = v[i * r_ + k];
      for (Index j = 0; j <= i; ++j) row[unknowns[j]] -= own * v[j * r_ + k];
      if (unknowns_ == Unknowns::Random) continue;
      for (const auto& [column, b] : dense_)
        cell(unknowns[i], b) -= own * levels_.whitened(level * r_ + k, column);
    }
  }
}

void BlockedCholesky::assemble(const Factors& factors, const Effects& effects, Unknowns unknowns) {
  const bool has_fixed = unknowns == Unknowns::All;
  unknowns_ = unknowns;
  leading_factor_ = factors[design_.leading];
  rows_.eliminate(leading_factor_, effects.spherical[design_.leading], has_fixed, levels_);
  std::fill_n(cells_.begin(), has_fixed ? sparsity_.cells : sparsity_.row_starts[sparsity_.random], 0.0);
  right_ = VectorXd::Zero(sparsity_.random + design_.fixed);
  for (std::size_t t = 0; t < factors.size(); ++t) {
    for (Index level = 0; level < std::ssize(sparsity_.places[t]); ++level)
      right_.segment(sparsity_.places[t][level], factors[t].cols()) = -effects.spherical[t].row(level);
  }
  for (Index a = 0; a < sparsity_.random; ++a) cell(a, a) = 1;
  for (std::size_t i = 0; has_fixed && i < dense_.size(); ++i) {
    const auto [column, a] = dense_[i];
    right_[a] = levels_.rest(column, design_.width() - 1);
    for (std::size_t j = 0; j <= i; ++j) cell(a, dense_[j].second) = levels_.rest(column, dense_[j].first);
  }
  if ((has_fixed ? sparsity_.entries : sparsity_.random_entries) == 0) return;
  set_entries(factors);
  for (Index level = 0; level < design_.lead().levels; ++level) {
    add_rows(level);
    eliminate(level);
  }
}

void BlockedCholesky::hold_dependent(std::vector<bool> held) {
  Factors none;
  for (const RandomTerm& term : design_.random)
    none.emplace_back(Dense::Zero(term.columns.width, term.columns.width));
  assemble(none, Effects::zero(design_), Unknowns::All);
  Dense gram = border().rightCols(design_.fixed);
  held.resize(design_.fixed);
  isolate(gram, held, 0);
  held_ = dependent_columns(job_, gram);
}

bool BlockedCholesky::invert_components() {
  random_log_determinant_ = 0;
  for (Index i = 0; i < levels_.choleskys.rows(); ++i)
    random_log_determinant_ += 2 * std::log(levels_.choleskys(i, i % r_));
  for (std::size_t c = 0; c + 1 < sparsity_.components.size(); ++c) {
    auto own = component(c);
    random_log_determinant_ +=
        2 * cholesky(job_, own.data(), own.rows(), backend::Leave::Inverse).array().log().sum();
  }
  return std::isfinite(random_log_determinant_);
}

bool BlockedCholesky::invert_fixed() {
  const Index random = sparsity_.random;
  covariance_ = border().rightCols(design_.fixed);
  through_.resize(design_.fixed, random);
  for (std::size_t c = 0; c + 1 < sparsity_.components.size(); ++c) {
    const Index first = sparsity_.components[c];
    const Index size = component(c).rows();
    through_.middleCols(first, size) =
        large_product(job_, strided(component(c)), strided(border().middleCols(first, size).transpose()))
            .transpose();
  }
  if (random > 0)
    covariance_ -= large_product(job_, strided(through_), strided(border().leftCols(random).transpose()));
  if (design_.link != backend::Link::Identity) covariance_.diagonal() *= 1 + kSeparationRidge;
  isolate(covariance_, held_, 1);
  fixed_log_determinant_ =
      2 * cholesky(job_, covariance_.data(), design_.fixed, backend::Leave::Inverse).array().log().sum();
  isolate(covariance_, held_, 0);
  return std::isfinite(fixed_log_determinant_);
}

bool BlockedCholesky::factorise(const Factors& factors, const Effects& effects, Unknowns unknowns) {
  assemble(factors, effects, unknowns);
  return invert_components() && (unknowns == Unknowns::Random || invert_fixed());
}

Effects BlockedCholesky::solve(Dense leading, VectorXd rest, Unknowns unknowns) const {
  const Index random = sparsity_.random;
  const auto for_couplings = [&](Index level, const auto& use) {
    const double* v = couplings_.data() + sparsity_.level_starts[level] * r_;
    for (const Index a : sparsity_.unknowns_of(level).first(count_of(level, unknowns))) {
      for (Index k = 0; k < r_; ++k) use(a, k, *v++);
    }
  };
  for (Index level = 0; level < leading.rows(); ++level)
    for_couplings(level, [&](Index a, Index k, double v) { rest[a] -= v * leading(level, k); });

  VectorXd found = VectorXd::Zero(rest.size());
  for (std::size_t c = 0; c + 1 < sparsity_.components.size(); ++c) {
    const Index first = sparsity_.components[c];
    const Index size = sparsity_.components[c + 1] - first;
    for (Index a = first; a < first + size; ++a)
      found[a] = as_vector(std::span(cells_).subspan(sparsity_.row_starts[a] + first, size))
                     .dot(rest.segment(first, size));
  }
  if (unknowns == Unknowns::All) {
    const VectorXd reduced = rest.tail(design_.fixed) - through_.lazyProduct(rest.head(random));
    found.tail(design_.fixed) = covariance_.lazyProduct(reduced);
    for (Index k = 0; k < design_.fixed; ++k) found.head(random) -= found[random + k] * through_.row(k);
  }

  for (Index level = 0; level < leading.rows(); ++level) {
    for_couplings(level, [&](Index a, Index k, double v) { leading(level, k) -= v * found[a]; });
    for (Index k = r_ - 1; k >= 0; --k) {
      for (const auto& [column, a] : dense_)
        leading(level, k) -= levels_.whitened(level * r_ + k, column) * found[a];
      for (Index j = k + 1; j < r_; ++j)
        leading(level, k) -= levels_.choleskys(level * r_ + j, k) * leading(level, j);
      leading(level, k) /= levels_.choleskys(level * r_ + k, k);
    }
  }
  Effects effects = Effects::zero(design_);
  effects.fixed = found.tail(design_.fixed);
  effects.spherical[design_.leading] = std::move(leading);
  for (std::size_t t = 0; t < design_.random.size(); ++t) {
    for (Index level = 0; level < std::ssize(sparsity_.places[t]); ++level)
      effects.spherical[t].row(level) =
          found.segment(sparsity_.places[t][level], effects.spherical[t].cols());
  }
  return effects;
}

Effects BlockedCholesky::newton_step() const {
  Dense leading(design_.lead().levels, r_);
  for (Index i = 0; i < leading.size(); ++i) leading(i) = levels_.whitened.row(i).back();
  return solve(std::move(leading), right_, unknowns_);
}

Effects BlockedCholesky::solve_random(std::span<const double> values) const {
  Dense leading = Dense::Zero(design_.lead().levels, r_);
  VectorXd rest = VectorXd::Zero(right_.size());
  std::vector<double> own(r_);
  for (Index level = 0; level < leading.rows(); ++level) {
    const auto unknowns = sparsity_.unknowns_of(level);
    for (Index row = design_.starts[level]; row < design_.starts[level + 1]; ++row) {
      leading_entries(row, own.data());
      for (Index k = 0; k < r_; ++k) leading(level, k) += values[row] * own[k];
      const Index first = row * sparsity_.entries;
      for (Index e = first; e < first + sparsity_.random_entries; ++e)
        rest[unknowns[sparsity_.slots[e]]] += values[row] * entries_[e];
    }
    whiten(level, &leading(level, 0), 1);
  }
  return solve(std::move(leading), std::move(rest), Unknowns::Random);
}

// With T the border times a component's inverse and C the covariance, the inverse has -C T in the border, and
// gains T'C T in the component.
void BlockedCholesky::complete_inverse() {
  const Index random = sparsity_.random;
  border().rightCols(design_.fixed) = covariance_;
  if (random == 0) return;
  border().leftCols(random) = -large_product(job_, strided(covariance_), strided(through_));
  for (std::size_t c = 0; c + 1 < sparsity_.components.size(); ++c) {
    const Index first = sparsity_.components[c];
    const Index size = component(c).rows();
    // In bands, so that a large component is not held twice.
    constexpr Index kBand = 1024;
    for (Index top = 0; top < size; top += kBand) {
      const Index height = std::min(kBand, size - top);
      component(c).block(top, 0, height, top + height) -=
          large_product(job_, strided(through_.middleCols(first + top, height).transpose()),
                        strided(border().middleCols(first, top + height)));
    }
  }
}

namespace {

void add_outer(const double* left, const double* right, Dense& sum) {
  for (Index k = 0; k < sum.size(); ++k) sum(k) += left[k / sum.cols()] * right[k % sum.cols()];
}

}  // namespace

// With C the inverse at the level's other unknowns, its own block of the inverse is L^-T (I + V C V') L^-1. A
// row with the entries a at those unknowns and b = L^-1 (its leading ones) has b'(I + V C V')b - 2 b'V C a +
// a'C a.
void BlockedCholesky::add_influence(Index level, Unknowns unknowns, Influence& influence) {
  const Index sparse = count_of(level, unknowns);
  const auto listed = sparsity_.unknowns_of(level).first(sparse);
  std::vector<Index> all(listed.begin(), listed.end());
  std::vector<double> v(coupling(level), coupling(level) + sparse * r_);
  for (std::size_t d = 0; unknowns == Unknowns::All && d < dense_.size(); ++d) {
    all.push_back(dense_[d].second);
    for (Index k = 0; k < r_; ++k) v.push_back(levels_.whitened(level * r_ + k, dense_[d].first));
  }
  std::vector<double> pulled(v.size());  // C V'
  for (Index i = 0; i < std::ssize(all); ++i) {
    const double* row = cells_.data() + sparsity_.row_starts[all[i]];
    for (Index k = 0; k < r_; ++k) {
      const double own = v[i * r_ + k];
      double sum = row[all[i]] * own;
      for (Index j = 0; j < i; ++j) {
        // The sparse unknowns rise, but a dense one may lie among them.
        const double entry = i < sparse ? row[all[j]] : cell(all[i], all[j]);
        sum += entry * v[j * r_ + k];
        pulled[j * r_ + k] += entry * own;
      }
      pulled[i * r_ + k] += sum;
    }
  }
  Dense middle = Dense::Identity(r_, r_);
  for (Index at = 0; at < std::ssize(v); at += r_) add_outer(&v[at], &pulled[at], middle);
  Dense root = Dense::Identity(r_, r_);  // L^-T
  whiten(level, root.data(), r_);
  influence.information[design_.leading] += Dense::Identity(r_, r_) - sandwich(root, middle);

  std::vector<double> b(r_);
  for (Index row = design_.starts[level]; !influence.variances.empty() && row < design_.starts[level + 1];
       ++row) {
    leading_entries(row, b.data());
    whiten(level, b.data(), 1);
    double& variance = influence.variances[row];
    for (Index k = 0; k < r_; ++k) variance += b[k] * inner(&middle(k, 0), b.data(), r_);
    const std::int32_t* slots = sparsity_.slots.data() + row * sparsity_.entries;
    const double* a = entries_.data() + row * sparsity_.entries;
    for (Index e = 0; e < sparsity_.random_entries; ++e) {
      variance -= 2 * a[e] * inner(&pulled[slots[e] * r_], b.data(), r_);
      for (Index other = 0; other < sparsity_.random_entries; ++other)
        variance += a[e] * a[other] * cell(all[slots[e]], all[slots[other]]);
    }
  }
}

Influence BlockedCholesky::influence(Unknowns unknowns, bool wants_variances) {
  if (unknowns == Unknowns::All) complete_inverse();
  Influence found{{}, std::vector<double>(wants_variances ? design_.size() : 0)};
  for (std::size_t t = 0; t < design_.random.size(); ++t) {
    const Index width = design_.random[t].columns.width;
    Dense& information = found.information.emplace_back(Dense::Zero(width, width));
    for (const Index first : sparsity_.places[t]) {
      for (Index at = 0; at < width * width; ++at)
        information(at) += (at % (width + 1) == 0 ? 1 : 0) - cell(first + at / width, first + at % width);
    }
  }
  for (Index level = 0; level < design_.lead().levels; ++level) add_influence(level, unknowns, found);
  return found;
}

}  // namespace hetra::diffs
