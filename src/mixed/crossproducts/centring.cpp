#include "mixed/crossproducts/centring.hpp"

#include <algorithm>
#include <cmath>

#include "support/packet.hpp"

namespace hetra::diffs {
namespace {

constexpr double kOnes = 1;

bool suits(double origin, double value) {
  return origin == kOnes ? value == kOnes : std::abs(value - origin) <= std::abs(origin) / 2;
}

bool is_offset(double origin) { return origin != 0 && origin != kOnes; }

/// I + sign e_k o' over `count` terms from `first`, where k is the intercept.
Dense shear(const Centring& centring, Index first, Index count, double sign) {
  Dense map = Dense::Identity(count, count);
  if (centring.origin.empty() || centring.intercept < first) return map;
  for (Index j = 0; j < count; ++j) map(centring.intercept - first, j) += sign * centring.origin[first + j];
  return map;
}

}  // namespace

template <class T>
void Origins::observe(backend::Backend& home, BasicMatrixView<T> rows) {
  if (!has_seen_rows_) {
    origin_.resize(rows.columns);
    home.download(origin_.data(), Input<>(home, Source<>(rows.slice(0, 1))).data(),
                  rows.columns * sizeof(double));
    has_seen_rows_ = true;
  }
  // Most columns lose their origin within a few rows, and the rest of them need not be read.
  const Index few = std::min<Index>(rows.rows, 64);
  keep_what_suits(home, Source<>(rows.slice(0, few)));
  if (few < rows.rows) keep_what_suits(home, Source<>(rows.slice(few, rows.rows - few)));
}

template void Origins::observe(backend::Backend&, MatrixView);
template void Origins::observe(backend::Backend&, FloatMatrixView);

// An origin suits all of a column's values if it suits the least and the greatest.
void Origins::keep_what_suits(backend::Backend& home, const Source<>& rows) {
  std::vector<Index> watched;
  for (Index j = 0; j < std::ssize(origin_); ++j) {
    if (origin_[j] != 0) watched.push_back(j);
  }
  if (watched.empty()) return origin_.clear();
  const backend::Chunks chunks = chunks_of(rows.rows);
  const backend::Buffer columns(home, watched);
  Matrix extremes(chunks.size(), 3 * std::ssize(watched));
  const Output<> out(home, extremes);
  home.run_grid(
      backend::FindExtremes{
          rows.picked(nullptr, columns.data()), chunks, 1, {out.data(), extremes.rows(), extremes.columns()}},
      chunks.size(), std::ssize(watched));
  out.fetch();
  for (Index chunk = 0; chunk < chunks.size(); ++chunk) {
    for (Index k = 0; k < std::ssize(watched); ++k) {
      double& origin = origin_[watched[k]];
      if (!suits(origin, extremes(chunk, 3 * k)) || !suits(origin, -extremes(chunk, 3 * k + 1))) origin = 0;
    }
  }
  if (std::ranges::none_of(origin_, is_offset) || std::ranges::count(origin_, kOnes) == 0) origin_.clear();
}

void Origins::give_up() {
  has_seen_rows_ = true;
  origin_.clear();
}

void Origins::rearrange(std::span<const Index> source) {
  if (origin_.empty()) return;
  std::vector<double> moved;
  for (const Index column : source) moved.push_back(column < 0 ? 0 : origin_[column]);
  origin_ = std::move(moved);
}

void Origins::agree(Communicator& ranks) {
  const auto seen = all_values(ranks, static_cast<int>(has_seen_rows_));
  const auto origins = all_values(ranks, origin_);
  *this = {};
  for (std::size_t rank = 0; rank < seen.size(); ++rank) {
    if (seen[rank] != 0) include(origins[rank]);
  }
}

void Origins::include(const std::vector<double>& origin) {
  if (!std::exchange(has_seen_rows_, true)) origin_ = origin;
  if (origin.empty()) origin_.clear();
  for (std::size_t j = 0; j < origin_.size(); ++j) {
    if (!suits(origin_[j], origin[j])) origin_[j] = 0;
  }
}

void Origins::include(const Centring& centring) {
  auto origin = centring.origin;
  std::ranges::replace(origin, kOnes, 0.0);
  if (!origin.empty()) origin[centring.intercept] = kOnes;
  include(origin);
}

Centring Origins::centring(Index global_terms, bool centres_response) const {
  if (origin_.empty()) return {};
  const auto varying = origin_.begin() + global_terms;
  const auto response = origin_.end() - 1;
  auto ones = std::find(varying, response, kOnes);
  const bool centres_varying = ones != response;
  if (!centres_varying) ones = std::find(origin_.begin(), response, kOnes);
  if (ones == response) return {};
  Centring centring{ones - origin_.begin(), origin_};
  std::ranges::replace(centring.origin, kOnes, 0.0);
  if (!centres_varying) std::fill(centring.origin.begin() + global_terms, centring.origin.end() - 1, 0.0);
  if (!centres_response) centring.origin.back() = 0;
  return std::ranges::any_of(centring.origin, is_offset) ? centring : Centring();
}

void recentre(std::span<double> gram, const Centring& from, const Centring& to) {
  if (from.origin == to.origin) return;
  const Index width = std::ssize(from.origin.empty() ? to.origin : from.origin);
  const Index ones = from.origin.empty() ? to.intercept : from.intercept;
  Eigen::Map<Dense> square(gram.data(), width, width);
  for (Index j = 0; j < width; ++j) {
    const double shift = (from.origin.empty() ? 0 : from.origin[j]) - (to.origin.empty() ? 0 : to.origin[j]);
    if (shift == 0) continue;
    square.row(j) += shift * square.row(ones);
    square.col(j) += shift * square.col(ones);
  }
}

Dense effects_to_raw(const Centring& centring, Index global_terms, Index varying_terms) {
  return shear(centring, global_terms, varying_terms, -1);
}

Dense effects_to_centred(const Centring& centring, Index global_terms, Index varying_terms) {
  return shear(centring, global_terms, varying_terms, 1);
}

void uncentre(std::span<double> coefficients, const Centring& centring) {
  if (centring.origin.empty()) return;
  coefficients[centring.intercept] +=
      centring.origin.back() -
      as_vector(coefficients).dot(as_vector(centring.origin).head(std::ssize(coefficients)));
}

Regression uncentred(Regression regression, const Centring& centring) {
  if (centring.origin.empty()) return regression;
  const Index terms = regression.coefficients.columns();
  Matrix& effects = regression.variances.effect_covariance;
  effects = to_matrix(
      sandwich(effects_to_raw(centring, terms - effects.rows(), effects.rows()), as_dense(effects)));
  const Dense to_raw = shear(centring, 0, terms, -1);
  for (Index s = 0; s < regression.coefficients.rows(); ++s) {
    uncentre(regression.coefficients.row(s), centring);
    regression.covariances[s] = to_matrix(sandwich(to_raw, as_dense(regression.covariances[s])));
  }
  return regression;
}

}  // namespace hetra::diffs
