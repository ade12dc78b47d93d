#include "mixed/crossproducts/reweighting.hpp"

#include <array>

namespace hetra::diffs {
namespace {

// Of the levels' Gram matrices at a time: 16 MiB.
constexpr Index kGramCells = Index{1} << 21;

}  // namespace

Reweighting::Reweighting(const Job& job, const MixedDesign& design)
    : job_(job),
      design_(design),
      backend_(job.backend()),
      rows_(backend_, MatrixView(design.rows)),
      priors_(backend_, design.priors),
      offsets_(backend_, design.offsets),
      level_of_(backend_, design.lead().level_of),
      scaled_(backend_, design.size() * design.width()),
      expansions_(design.size()),
      predictors_(design.size()) {}

std::vector<double> Reweighting::sparse_predictors(const Factors& factors, const Effects& effects) const {
  std::vector<double> sums = design_.offsets;
  for (Index t = 0; t < std::ssize(design_.random); ++t) {
    if (t == design_.leading) continue;
    const RandomTerm& term = design_.random[t];
    const Dense own = product(effects.spherical[t], factors[t].transpose());
    for (Index i = 0; i < design_.size(); ++i) {
      for (Index k = 0; k < own.cols(); ++k)
        sums[i] += design_.rows(i, term.columns.first + k) * own(term.level_of[i], k);
    }
  }
  for (const SparseBlock& block : design_.blocks) {
    for (Index i = 0; i < design_.size(); ++i) {
      for (Index k = 0; k < block.columns.width && block.first[i] >= 0; ++k)
        sums[i] += design_.value(block, i, k) * effects.fixed[block.first[i] + k];
    }
  }
  return sums;
}

double Reweighting::expand(const Factors& factors, const Effects& effects, bool starts) {
  job_.pulse();
  const bool has_sparse = design_.random.size() > 1 || !design_.blocks.empty();
  const auto sums = has_sparse ? sparse_predictors(factors, effects) : std::vector<double>();
  std::vector<double> dense;
  dense.reserve(design_.dense_at.size());
  for (const Index place : design_.dense_at) dense.push_back(place < 0 ? 0 : effects.fixed[place]);
  const Dense leading = product(effects.spherical[design_.leading], factors[design_.leading].transpose());
  const Input<> offsets(backend_, sums);
  const Input<> coefficients(backend_, dense);
  const Input<> level_effects(backend_, view_of(leading));
  const Output<> predictors(backend_, predictors_);
  const Output<backend::Expansion> expansions(backend_, expansions_);
  backend_.run_grid(backend::ReweighRows{design_.link,
                                         starts,
                                         rows_.rows(),
                                         priors_.data(),
                                         has_sparse ? offsets.data() : offsets_.data(),
                                         coefficients.data(),
                                         design_.lead().columns,
                                         level_of_.data(),
                                         level_effects.data(),
                                         {scaled_.data(), design_.size(), design_.width()},
                                         predictors.data(),
                                         expansions.data()},
                    design_.size(), 1);
  predictors.fetch();
  expansions.fetch();
  // A line search compares sums of millions of rows in their last digits.
  long double sum = 0;
  for (const backend::Expansion& row : expansions_) sum += row.deviance;
  for (const Dense& spherical : effects.spherical) sum += spherical.squaredNorm();
  return static_cast<double>(sum);
}

Dense Reweighting::gram_of(backend::Rows<const double> rows) const {
  Dense gram(rows.width, rows.width);
  const Output<> out(backend_, std::span(gram.data(), gram.size()));
  backend_.segment_gram(rows, std::array<Index, 2>{0, rows.count}, out.data());
  out.fetch();
  return gram;
}

void Reweighting::eliminate(const Dense& factor, const Dense& spherical, bool wants_rest,
                            EliminatedLevels& levels) const {
  const RandomTerm& lead = design_.lead();
  const Index r = lead.columns.width;
  const Index width = design_.width();
  if (levels.choleskys.rows() == 0) levels = {Matrix(lead.levels * r, r), Matrix(lead.levels * r, width), {}};
  const Input<> staged_factor(backend_, view_of(factor));
  const Input<> staged_spherical(backend_, view_of(spherical));
  const Output<> choleskys(backend_, levels.choleskys);
  const Output<> whitened(backend_, levels.whitened);
  const Index most = std::clamp<Index>(kGramCells / (width * width), 1, lead.levels);
  const backend::Buffer<double> grams(backend_, most * width * width);
  for (Index first = 0; first < lead.levels; first += most) {
    const Index count = std::min(most, lead.levels - first);
    std::vector<Index> cuts(design_.starts.begin() + first, design_.starts.begin() + first + count + 1);
    const Index top = cuts.front();
    for (Index& cut : cuts) cut -= top;
    // Levels whose rows are all left out may fill a part.
    const backend::Buffer<double> zeros(backend_, std::vector<double>(cuts.back() > 0 ? 0 : grams.size()));
    if (cuts.back() > 0)
      backend_.segment_gram({scaled_.data() + top * width, cuts.back(), width}, cuts, grams.data());
    backend_.run_grid(
        backend::EliminateLevels{cuts.back() > 0 ? grams.data() : zeros.data(), width, lead.columns,
                                 staged_factor.data(), staged_spherical.data() + first * r,
                                 choleskys.data() + first * r * r, whitened.data() + first * r * width},
        count, 1);
  }
  choleskys.fetch();
  whitened.fetch();
  if (wants_rest)
    levels.rest = gram_of(scaled_.rows(width)) - gram_of({whitened.data(), lead.levels * r, width});
}

}  // namespace hetra::diffs
