#include "mixed/solver/normal_equations.hpp"

#include <fmt/core.h>

namespace hetra::diffs {

NormalEquations::NormalEquations(const ResidentRows& rows)
    : rows_(rows),
      design_(rows.design()),
      sparsity_(*design_.sparsity),
      backend_(rows.backend()),
      leading_(design_.levels() * design_.effects()),
      level_of_coupling_(backend_, sparsity_.level_of_coupling),
      component_of_(backend_, sparsity_.component_of),
      couplings_of_(backend_, sparsity_.couplings_of),
      entries_of_(backend_, sparsity_.entries_of),
      entries_of_coupling_(backend_, sparsity_.entries_of_coupling),
      bounds_(backend_, sparsity_.bounds),
      row_starts_(backend_, sparsity_.row_starts),
      component_length_(typical_length(sparsity_.bounds)) {
  const Index unknowns = sparsity_.random + sparsity_.fixed;
  // The border has three more of its size beside it.
  rows.job().require_memory(size_product(sparsity_.cells, sizeof(double)) +
                                size_product(4, design_.coefficients(), unknowns, sizeof(double)),
                            fmt::format("the equations of {} coefficients and {} further effects",
                                        design_.coefficients(), sparsity_.random));
  for (Index t = 0; t < design_.random_terms; ++t) {
    const Index sparse = design_.terms[t].sparse;
    places_.push_back(sparse < 0 ? Buffer<Index>() : Buffer(backend_, design_.sparse[sparse].places));
  }
  for (Index c = 0; c + 1 < std::ssize(sparsity_.bounds); ++c) {
    if (sparsity_.bounds[c + 1] - sparsity_.bounds[c] > backend::kSmallComponent) large_.push_back(c);
  }
  const bool couples_columns = unknowns > 0 || design_.sums->family().has_noise;
  const Index couplings =
      level_of_coupling_.size() + (couples_columns ? design_.levels() * design_.width() : 0);
  blocks_ = {backend_, couplings * design_.effects()};
  regressions_ = {backend_, blocks_.size()};
  pulled_ = {backend_, level_of_coupling_.size() * design_.effects()};
  covariances_ = {backend_, leading_ * design_.effects()};
  cells_ = {backend_, sparsity_.cells};
  border_ = {backend_, unknowns * (design_.coefficients() + 1)};
  through_ = {backend_, sparsity_.random * (design_.coefficients() + 1)};
  cut_pieces();
  if (sparsity_.is_cut) krylov_ = std::make_unique<Krylov>(rows);
}

// A piece has at least an entry for every four cells of its part, which bounds the parts' memory and work.
void NormalEquations::cut_pieces() {
  constexpr Index kLeastEntries = 128;
  Index order = 0;
  for (Index c = 0; c + 1 < std::ssize(sparsity_.bounds); ++c)
    order = std::max(order, sparsity_.bounds[c + 1] - sparsity_.bounds[c]);
  pieces_.width = order + design_.coefficients() + 1;
  const Index least = std::max(kLeastEntries, pieces_.width / 4);
  const std::vector<Index>& starts = sparsity_.entries_of.starts;
  std::vector<backend::SchurPiece> all;
  std::vector<backend::SchurPiece> of_long;
  std::vector<Index> part_starts{0};
  for (Place a = 0; a + 1 < std::ssize(starts); ++a) {
    const auto count = static_cast<Place>(std::max<Index>(1, (starts[a + 1] - starts[a]) / least));
    const auto first_part = static_cast<Place>(part_starts.back());
    for (Place number = 0; number < count; ++number) all.push_back({a, number, count, first_part});
    if (a < sparsity_.random) pieces_.of_random = std::ssize(all);
    if (count == 1) continue;
    of_long.push_back({a, 0, count, first_part});
    part_starts.push_back(first_part + count - 1);
  }
  pieces_.all = {backend_, all};
  pieces_.of_long = {backend_, of_long};
  pieces_.length = typical_length(part_starts);
  pieces_.parts = {backend_, part_starts.back() * pieces_.width};
}

backend::Equations NormalEquations::view(Unknowns unknowns) const {
  backend::Equations equations{rows_.view(),
                               rows_.expansions(),
                               rows_.inverses(),
                               blocks_.data(),
                               regressions_.data(),
                               level_of_coupling_.size(),
                               level_of_coupling_.data(),
                               couplings_of_.view(),
                               entries_of_.view(),
                               entries_of_coupling_.view(),
                               bounds_.data(),
                               component_of_.data(),
                               component_length_,
                               row_starts_.data(),
                               cells_.data(),
                               {border_.data(), sparsity_.random + sparsity_.fixed,
                                unknowns == Unknowns::All ? design_.coefficients() + 1 : 0}};
  if (krylov_) krylov_->complete(equations);
  return equations;
}

void NormalEquations::assemble(Unknowns unknowns) {
  const backend::Equations equations = view(unknowns);
  run(backend_, backend::CoupleUnknowns{equations}, level_of_coupling_.size());
  run(backend_, backend::CoupleColumns{equations}, design_.levels(), equations.dense());
  const Buffer<double> columns(backend_, design_.size() * equations.dense());
  if (columns.size() > 0) run(backend_, backend::ReduceColumns{equations, columns.data()}, design_.size());
  const backend::Rows<double> parts{pieces_.parts.data(), pieces_.parts.size() / pieces_.width,
                                    pieces_.width};
  run(backend_,
      backend::AssembleSchur{{equations, pieces_.all.data(), parts},
                             rows_.job().ranks().rank() == 0 ? 1.0 : 0.0,
                             columns.data()},
      unknowns == Unknowns::All ? pieces_.all.size() : pieces_.of_random);
  run(backend_, backend::AddSchurPieces{{equations, pieces_.of_long.data(), parts}, pieces_.length},
      pieces_.of_long.size(), parts.width);
  add_up_ranks(backend_, rows_.job().ranks(), cells_);
  if (unknowns == Unknowns::All) add_up_ranks(backend_, rows_.job().ranks(), border_);
}

double NormalEquations::factorise(Unknowns unknowns) {
  if (view(unknowns).unknowns() == 0) return 0;
  assemble(unknowns);
  if (krylov_) krylov_->prepare(view(unknowns));
  const Buffer<double> diagonal(backend_, sparsity_.random);
  for (const Index c : large_) {
    const Index first = sparsity_.bounds[c];
    const Index order = sparsity_.bounds[c + 1] - first;
    backend_.cholesky({cells_.data() + sparsity_.row_starts[first] + first, order, order},
                      backend::Leave::Inverse, diagonal.data() + first);
  }
  run(backend_, backend::InvertComponents{view(unknowns), diagonal.data()}, sparsity_.random);
  return column_sums(backend_, diagonal.rows(1))[0];
}

void NormalEquations::multiply(backend::Rows<const double> right, double* out, bool is_rough) const {
  // The fine one leaves enough digits for differences of the gradient, and for the intercept, which the
  // effects nearly explain.
  if (krylov_) return krylov_->solve(right, out, is_rough ? 1e-3 : 1e-9);
  run(backend_, backend::MultiplyComponents{view(Unknowns::Random), right, {out, right.count, right.width}},
      right.count, right.width);
  for (const Index c : large_) {
    const Index first = sparsity_.bounds[c];
    const Index order = sparsity_.bounds[c + 1] - first;
    backend_.apply_map({cells_.data() + sparsity_.row_starts[first] + first, order, order},
                       {right[first], order, right.width}, out + first * right.width);
  }
}

// With E the random unknowns' rows of the border, and T the components' inverses times E, they take E'T.
Dense NormalEquations::coefficient_equations(const Dense& dense) {
  const Index width = design_.coefficients() + 1;
  const Index random = sparsity_.random;
  const Index fixed = sparsity_.fixed;
  Dense all(width, width);
  all.topRows(fixed) = fetched(backend_, {border_.data() + random * width, fixed, width});
  all.bottomLeftCorner(dense.rows(), fixed) = all.topRightCorner(fixed, dense.rows()).transpose();
  all.bottomRightCorner(dense.rows(), dense.rows()) = dense;
  if (random == 0) return all;
  multiply({border_.data(), random, width}, through_.data());
  const Buffer<double> taken(backend_, width * width);
  backend_.apply_map(gathered(backend_, {border_.data(), 1, width}, width, random).rows(random),
                     through_.rows(width), taken.data());
  return all - fetched(backend_, taken.rows(width));
}

Buffer<double> NormalEquations::solve(const double* scores, const double* effects, bool is_rough) const {
  const backend::Equations equations = view(Unknowns::Random);
  Buffer<double> found(backend_, leading_ + sparsity_.random);
  run(backend_,
      backend::SolveLevels{equations, scores, effects, Buffer<double>(backend_, leading_).data(),
                           found.data()},
      design_.levels());
  if (sparsity_.random == 0) return found;
  Buffer<double> right(backend_, sparsity_.random);
  const bool takes_effects = effects != nullptr && rows_.job().ranks().rank() == 0;
  run(backend_,
      backend::ReduceScores{equations, 0, scores, takes_effects ? effects + leading_ : nullptr, found.data(),
                            right.data()},
      sparsity_.random);
  add_up_ranks(backend_, rows_.job().ranks(), right);
  multiply(right.rows(1), found.data() + leading_, is_rough);
  run(backend_, backend::SubstituteBack{equations, found.data() + leading_, found.data()}, design_.levels(),
      design_.effects());
  return found;
}

Eigen::VectorXd NormalEquations::coefficient_scores(const double* scores) const {
  const Buffer<double> sparse(backend_, sparsity_.fixed);
  run(backend_,
      backend::ReduceScores{view(Unknowns::Random), sparsity_.random, scores, nullptr, nullptr,
                            sparse.data()},
      sparsity_.fixed);
  Eigen::VectorXd all(design_.coefficients());
  sparse.download(all.data());
  all.tail(design_.width() - 1) = column_sums(backend_, rows_.view().dense, scores).head(design_.width() - 1);
  rows_.job().ranks().sum(std::span(all.data(), all.size()));
  return all;
}

// The whole inverse has the coefficients' covariance V in their own rows of the border, and -T V in the
// others.
void NormalEquations::invert(const Dense* covariance) {
  const Unknowns unknowns = covariance != nullptr ? Unknowns::All : Unknowns::Random;
  if (krylov_) krylov_->estimate();
  const backend::Equations equations = view(unknowns);
  Buffer<double> corner;
  if (covariance != nullptr) {
    // Without sparse unknowns, nothing was assembled.
    if (equations.unknowns() == 0)
      run(backend_, backend::CoupleColumns{equations}, design_.levels(), equations.dense());
    const Index width = equations.border.width;
    const Index fixed = sparsity_.fixed;
    Dense negative = Dense::Zero(width, width);
    negative.topLeftCorner(width - 1, width - 1) = -*covariance;
    if (sparsity_.random > 0)
      backend_.apply_map(through_.rows(width), Input<>(backend_, view_of(negative)).rows(), border_.data());
    negative = -negative;
    const Input<> staged(backend_, view_of(negative));
    run(backend_,
        backend::CopyCells<double>{{staged.data(), width},
                                   {equations.border[sparsity_.random], fixed, width}},
        fixed, width);
    corner =
        gathered(backend_, {staged.data() + fixed * (width + 1), width}, design_.width(), design_.width());
    if (krylov_) {
      krylov_->subtract(through_.rows(width), {border_.data(), sparsity_.random, width});
    } else {
      run(backend_, backend::CompleteComponents{equations, through_.data()}, sparsity_.random);
    }
  }
  run(backend_, backend::PullCouplings{equations, pulled_.data(), design_.sums->family().has_noise},
      level_of_coupling_.size(), design_.effects());
  run(backend_, backend::CompleteLevels{equations, pulled_.data(), corner.data(), covariances_.data()},
      design_.levels(), design_.effects());
}

Buffer<double> NormalEquations::covariances(Index term) const {
  const auto [factor, width, sparse, first] = design_.terms[term];
  if (sparse < 0) return gathered(backend_, {covariances_.data(), width}, leading_, width);
  std::vector<Index> starts;
  for (const Index place : design_.sparse[sparse].places) {
    for (Index k = 0; k < width; ++k) starts.push_back(sparsity_.row_starts[place + k] + place);
  }
  Buffer<double> own =
      gathered(backend_, {cells_.data(), 1, 1, Buffer(backend_, starts).data()}, std::ssize(starts), width);
  if (!krylov_) return own;
  return plus(backend_, own.data(), 1, krylov_->excess_of(design_.sparse[sparse].places, width).data(),
              own.size());
}

Buffer<double> NormalEquations::row_variances(const double* factors, const double* covariances) const {
  Buffer<double> variances(backend_, design_.size());
  run(backend_,
      backend::RowVariances{view(Unknowns::Random),
                            covariances != nullptr ? covariances : covariances_.data(), pulled_.data(),
                            factors, variances.data()},
      design_.size());
  return variances;
}

Buffer<double> NormalEquations::effects_of(Index term, const double* effects) const {
  const Index width = design_.terms[term].width;
  if (term == design_.leading) return gathered(backend_, {effects, width}, design_.levels(), width);
  return gathered(backend_, {effects + leading_, 1, 1, places_[term].data()}, places_[term].size(), width);
}

void NormalEquations::map_effects(Index term, const Dense& map, const double* effects, double* out) const {
  const bool leads = term == design_.leading;
  const Index first = leads ? 0 : leading_;
  run(backend_,
      backend::MapEffects{map.rows(), places_[term].data(), Input<>(backend_, view_of(map)).data(),
                          effects + first, out + first},
      leads ? design_.levels() : places_[term].size(), map.rows());
}

}  // namespace hetra::diffs
