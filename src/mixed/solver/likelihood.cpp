#include "mixed/solver/likelihood.hpp"

#include <cmath>

#include "mixed/model/nuisance.hpp"
#include "numerics/large_algebra.hpp"

namespace hetra::diffs {
namespace {

using backend::ExpandLevels;
using Eigen::VectorXd;
using About = ResidentRows::About;

// Under separation some rows' weights vanish, and with them a direction of the information.
constexpr double kSeparationRidge = 1e-13;

bool has_factors(const Sums& sums, const LikelihoodOptions& options) {
  return options.known == nullptr && !sums.kept.factors.empty();
}

Dense square_of(const Dense& factor) { return product(factor, factor.transpose()); }

}  // namespace

MixedLikelihood::MixedLikelihood(const ReducedDomains& domains, std::span<const Index> labels,
                                 const LikelihoodOptions& options)
    : job_(domains.job()), sums_(domains.sums()), options_(options), partition_(domains, labels) {
  const Plan plan = sums_.structure.plan(false, has_factors(sums_, options));
  if (!sums_.hidden_parameters && (options.is_serial || !plan.is_direct())) {
    take_rows(domains.set());
    return;
  }
  domains_ = &domains;
  terms_ = {domain_term(domains)};
  if (!options.keeps_blocks) terms_[0].blocks.clear();
}

MixedLikelihood::MixedLikelihood(const Job& job, const DomainSet& set, std::span<const Index> labels,
                                 const LikelihoodOptions& options)
    : job_(job), sums_(*set.sums), options_(options), partition_(job.backend(), job.ranks(), labels) {
  take_rows(set);
}

void MixedLikelihood::take_rows(const DomainSet& set) {
  const bool with_factors = has_factors(sums_, options_);
  const bool is_direct = sums_.structure.plan(false, with_factors).is_direct();
  const bool has_times = options_.is_serial || !sums_.structure.visits.empty();
  rows_ = std::make_unique<ResidentRows>(
      job_, partition_.backend, set, partition_.subgroup_of,
      MixedDesign::Choices{with_factors, has_times, is_direct ? 1 : partition_.size(), options_.solver},
      options_.known != nullptr ? *options_.known : std::span<const double>());
  pooled_ = {.rows = job_.ranks().total(set.rows()), .family = &sums_.family()};
  domain_count_ = job_.ranks().total(set.size());
  if (!is_direct) equations_ = std::make_unique<NormalEquations>(*rows_);
  if (krylov() != nullptr) krylov()->use({options_.seed, {}});
  space_ = NuisanceSpace(*rows_);
  if (space_.start.size() > 0)
    rows_->set_nuisance(options_.nuisance.size() > 0 ? options_.nuisance : space_.start);
  if (sums_.family().has_noise) rows_->whiten({});
  if (!is_direct) start_coefficients();
  list_terms();
}

void MixedLikelihood::start_coefficients() {
  const MixedDesign& design = rows_->design();
  free_ = design.free_coefficients();
  coefficients_ = VectorXd::Zero(design.coefficients());
  // A first step that overshoots is halved towards these.
  for (Index s = 0; s < design.subgroups && sums_.intercept >= 0; ++s) {
    const Index place = design.places_of(s)[sums_.intercept];
    if (std::ranges::count(free_, place) > 0) coefficients_[place] = space_.predictor;
  }
}

void MixedLikelihood::list_terms() {
  const MixedDesign& design = rows_->design();
  // The terms' sizes are measured at the weights that the responses alone give.
  if (!sums_.family().has_noise) {
    std::vector<Dense> none;
    none.reserve(design.random_terms);
    for (Index t = 0; t < design.random_terms; ++t)
      none.emplace_back(Dense::Zero(design.terms[t].width, design.terms[t].width));
    move_modes(none);
    rows_->expand(coefficients_, modes_.effects.data(), About::Response, true);
    modes_ = {};
  }
  const Dense gram = rows_->entry_gram();
  for (Index t = 0; t < design.random_terms; ++t) {
    const auto [factor, width, sparse, first] = design.terms[t];
    const Dense own = gram.block(first, first, width, width);
    if (factor == nullptr) {
      terms_.push_back(domain_term(sums_, domain_count_, pooled_.rows, own));
      continue;
    }
    const Index ones = std::ranges::find(factor->terms, kInterceptName) - factor->terms.begin();
    terms_.push_back({factor->levels.name, factor->terms, factor->blocks, std::ssize(factor->levels.names),
                      pooled_.rows, own, ones < width ? ones : -1, Dense::Identity(width, width)});
  }
}

// The effects themselves change less than their standard values do, so a reweighting starts from those.
void MixedLikelihood::move_modes(const std::vector<Dense>& factors) {
  rows_->load(factors);
  const MixedDesign& design = rows_->design();
  backend::Backend& backend = rows_->backend();
  if (modes_.factors.empty()) {
    modes_.effects = zeros(backend, design.levels() * design.effects() + design.sparsity->random);
  } else if (!sums_.family().has_noise && modes_.factors != factors) {
    Buffer<double> moved(backend, modes_.effects.size());
    for (Index t = 0; t < design.random_terms; ++t) {
      const Dense map = solve_general(factors[t], modes_.factors[t]);
      // An effect whose variance has collapsed starts anew.
      equations_->map_effects(t, (map.array().abs() < 100).select(map, 0), modes_.effects.data(),
                              moved.data());
    }
    modes_.effects = std::move(moved);
  }
  modes_.factors = factors;
}

void MixedLikelihood::use_nodes(Index nodes) {
  quadrature_.reset();
  if (nodes > 1) quadrature_.emplace(*rows_, nodes);
}

double MixedLikelihood::deviance(const Parameters& at) {
  job_.pulse();
  ++evaluations_;
  correlation_ = at.correlation;
  if (at.nuisance.size() > 0 && at.nuisance != rows_->nuisance()) rows_->set_nuisance(at.nuisance);
  if (rows_ && sums_.family().has_noise) rows_->whiten(at.correlation);
  if (is_direct()) {
    modes_.factors = at.factors;
    const Dense ratio = square_of(at.factors[0]);
    pooled_ = domains_ != nullptr ? pool(*domains_, partition_, ratio)
                                  : pool(rows_->levels(), sums_, pooled_.rows, partition_, ratio);
    if (rows_) pooled_.log_determinant += rows_->log_determinant();
    return pooled_.deviance(options_.criterion);
  }
  unknowns_ = at.coefficients.size() > 0 ? Unknowns::Random : Unknowns::All;
  if (unknowns_ == Unknowns::Random) coefficients_ = at.coefficients;
  const bool starts = modes_.factors.empty();
  move_modes(at.factors);
  if (!find_modes(starts)) {
    modes_ = {};
    return HUGE_VAL;
  }
  if (quadrature_ && unknowns_ == Unknowns::Random)
    pooled_.squares = quadrature_->deviance(modes_.effects.data());
  return sums_.family().has_noise && unknowns_ == Unknowns::All ? pooled_.deviance(options_.criterion)
                                                                : unrestricted_deviance(noise());
}

double MixedLikelihood::unrestricted_deviance(double noise) const {
  return sums_.family().has_noise ? pooled_.deviance({false, noise})
                                  : constant() + pooled_.squares + pooled_.log_determinant;
}

Dense MixedLikelihood::products(Index term, const double* left, const double* right) const {
  backend::Backend& backend = rows_->backend();
  const Index width = terms_[term].width();
  const auto gram = [&](const double* effects) {
    return gram_of(backend, equations_->effects_of(term, effects).rows(width));
  };
  const auto mixed = [&](double sign) {
    return gram(plus(backend, left, sign, right, modes_.effects.size()).data());
  };
  Dense sums = left == right ? gram(left) : Dense((mixed(1) - mixed(-1)) / 4);
  if (term == rows_->design().leading) job_.ranks().sum(std::span(sums.data(), sums.size()));
  return sums;
}

double MixedLikelihood::expand(const VectorXd& coefficients, double* effects, About about,
                               bool keeps_positive) {
  // The coefficients' equations come from rows times the roots of their weights.
  const VectorXd sums =
      rows_->expand(coefficients, effects, about, keeps_positive || unknowns_ == Unknowns::All);
  const MixedDesign& design = rows_->design();
  const double* further = effects + design.levels() * design.effects();
  pooled_.log_determinant = sums[1];
  return sums[0] + column_sums(rows_->backend(), {further, design.sparsity->random, 1}, further)[0];
}

double MixedLikelihood::factorise() {
  const double of_components = equations_->factorise(unknowns_);
  if (std::isfinite(of_components + pooled_.log_determinant) || backend::is_canonical(sums_.structure.family))
    return of_components;
  expand(coefficients_, modes_.effects.data(), About::Effects, true);
  return equations_->factorise(unknowns_);
}

bool MixedLikelihood::measure_covariance() {
  unknowns_ = Unknowns::All;
  if (!backend::is_canonical(sums_.structure.family))
    rows_->expand(coefficients_, modes_.effects.data(), About::Effects, true);
  return std::isfinite(equations_->factorise(unknowns_) + newton_step().sum() +
                       pooled_.fixed_log_determinant);
}

void MixedLikelihood::take_positive_weights() {
  if (backend::is_canonical(sums_.structure.family)) return;
  rows_->expand(coefficients_, modes_.effects.data(), About::Effects, true);
  equations_->factorise(Unknowns::Random);
}

VectorXd MixedLikelihood::newton_step() {
  const ReducedLevels& levels = rows_->levels();
  const Dense dense =
      levels.within() +
      levels.weighted(square_of(modes_.factors[rows_->design().leading]), Partition(levels)).grams[0];
  const Dense equations = equations_->coefficient_equations(dense);
  const Index count = coefficients_.size();
  precisions_ = equations.diagonal().head(count);
  VectorXd squares = precisions_;
  squares.tail(dense.rows() - 1) = dense.diagonal().head(dense.rows() - 1);
  Dense normal = equations(free_, free_);
  // Which coefficients the others explain is decided once, so that the likelihood stays smooth.
  if (knows_free_) squares *= 0;
  if (knows_free_ && !sums_.family().has_noise) normal.diagonal() *= 1 + kSeparationRidge;
  const PartialInverse found = invert_independent(job_, std::move(normal), squares(free_));
  covariance_ = Dense::Zero(count, count);
  covariance_(free_, free_) = found.inverse;
  pooled_.fixed_log_determinant = knows_free_ && !found.dependent.empty() ? NAN : found.log_determinant;
  for (auto k = found.dependent.rbegin(); k != found.dependent.rend() && !knows_free_; ++k)
    free_.erase(free_.begin() + *k);
  knows_free_ = true;
  pooled_.coefficients = std::ssize(free_);
  return covariance_.lazyProduct(VectorXd(equations.col(count).head(count) -
                                          equations.topLeftCorner(count, count).lazyProduct(coefficients_)));
}

bool MixedLikelihood::take_step(const VectorXd& of_coefficients, const Buffer<double>& of_effects) {
  for (int halvings = 0; halvings < ExpandLevels::kMostHalvings; ++halvings) {
    const double length = std::ldexp(1.0, -halvings);
    const VectorXd coefficients = coefficients_ + length * of_coefficients;
    Buffer<double> effects =
        plus(rows_->backend(), modes_.effects.data(), length, of_effects.data(), of_effects.size());
    const double reached = expand(coefficients, effects.data(), About::Effects);
    if (!std::isfinite(reached) ||
        !(sums_.family().has_noise || ExpandLevels::is_no_worse(reached, pooled_.squares)))
      continue;
    coefficients_ = coefficients;
    modes_.effects = std::move(effects);
    pooled_.squares = reached;
    return true;
  }
  return false;
}

double MixedLikelihood::size_of(const Buffer<double>& step) const {
  double size = 0;
  for (Index t = 0; t < std::ssize(terms_); ++t)
    size = std::max(size, std::sqrt(products(t, step.data(), step.data()).trace() /
                                    static_cast<double>(terms_[t].levels)));
  return size;
}

std::pair<VectorXd, Buffer<double>> MixedLikelihood::steps() {
  const double* scores = rows_->expansions().scores;
  const bool is_rough = !sums_.family().has_noise;
  if (unknowns_ == Unknowns::Random)
    return {VectorXd::Zero(coefficients_.size()), equations_->solve(scores, modes_.effects.data(), is_rough)};
  VectorXd step = newton_step();
  if (!std::isfinite(pooled_.fixed_log_determinant)) step.setConstant(NAN);
  return {step, equations_->solve(rows_->less_weighted(scores, step, nullptr).data(), modes_.effects.data(),
                                  is_rough)};
}

// Penalised iteratively reweighted least squares, of which a Gaussian model needs one step.
bool MixedLikelihood::find_modes(bool starts) {
  const bool is_exact = sums_.family().has_noise;
  const bool has_coefficients = unknowns_ == Unknowns::All;
  if (!is_exact && !has_coefficients && rows_->design().sparsity->random == 0) {
    pooled_.squares = expand(coefficients_, modes_.effects.data(), About::Modes);
    return std::isfinite(pooled_.squares + pooled_.log_determinant);
  }
  const bool is_first = !knows_free_;
  pooled_.squares =
      expand(coefficients_, modes_.effects.data(), starts && !is_exact ? About::Response : About::Effects);
  if (starts) pooled_.squares = HUGE_VAL;
  double gain = HUGE_VAL;
  double last_size = HUGE_VAL;
  for (int round = 0; round < ExpandLevels::kMostSteps; ++round) {
    const double of_components = factorise();
    const auto [of_coefficients, of_effects] = steps();
    if (!std::isfinite(of_components + of_coefficients.sum())) return false;
    bool is_settled = has_coefficients && has_started(gain, of_coefficients, is_first);
    if (!has_coefficients && !is_exact) {
      const double size = size_of(of_effects);
      // The probes' noise hides the last digits.
      is_settled = ExpandLevels::is_exact(size, std::exchange(last_size, size)) ||
                   (krylov() != nullptr && size < 1e-6);
    }
    is_settled = is_settled && std::isfinite(pooled_.squares);
    const double before = pooled_.squares;
    if (!is_settled && !take_step(of_coefficients, of_effects)) return false;
    gain = before - pooled_.squares;
    if (!is_settled && !is_exact) continue;
    pooled_.log_determinant += of_components + equations_->remainder() + rows_->log_determinant();
    if (is_first && has_coefficients && !is_exact) find_infinite(of_coefficients);
    return std::isfinite(pooled_.log_determinant);
  }
  return false;
}

// They may have no finite mode, which the first search must go on long enough to show.
bool MixedLikelihood::has_started(double gain, const VectorXd& step, bool is_first) {
  const double size = std::abs(pooled_.squares);
  if (!(gain < 0.1 + 1e-4 * size)) return false;
  if (reach_.size() == 0) reach_ = rows_->reach();
  return gain < 1e-7 + 1e-12 * size ||
         step.cwiseProduct(reach_).cwiseAbs().maxCoeff() < (is_first ? 1e-3 : 1e-2);
}

// A finite estimate's last step is a tiny share of its error. An infinite one's moves its rows by about 1.
void MixedLikelihood::find_infinite(const VectorXd& last_step) {
  for (const Index k : free_) {
    if (std::abs(last_step[k]) * reach_[k] > 0.1) infinite_.emplace_back(k, reach_[k]);
  }
}

Gradient MixedLikelihood::direct_gradient() {
  const ReducedLevels& levels = domains_ != nullptr ? *domains_ : rows_->levels();
  const Index width = sums_.width();
  Matrix middles(partition_.size(), width * width);
  for (Index s = 0; s < partition_.size(); ++s) {
    Dense residual = Dense::Ones(width, 1);
    residual.topRows(width - 1) = -pooled_.subgroups[s].coefficients;
    Eigen::Map<Dense> middle(middles.row(s).data(), width, width);
    middle = square_of(residual) / noise();
    if (options_.criterion.is_restricted)
      middle.topLeftCorner(width - 1, width - 1) += pooled_.subgroups[s].covariance;
  }
  return {{pooled_.information}, {levels.score_spread(square_of(modes_.factors[0]), partition_, middles)}};
}

Dense MixedLikelihood::information(Index term) const {
  const Index width = terms_[term].width();
  const Buffer<double> covariances = equations_->covariances(term);
  const backend::Rows<const double> blocks = covariances.rows(width * width);
  Dense sum = static_cast<double>(blocks.count) * Dense::Identity(width, width) -
              column_sums(rows_->backend(), blocks).reshaped(width, width);
  if (term == rows_->design().leading) job_.ranks().sum(std::span(sum.data(), sum.size()));
  return sum;
}

VectorXd MixedLikelihood::noise_gradient() {
  if (!sums_.structure.visits.empty()) {
    Dense residual = Dense::Ones(sums_.width(), 1);
    residual.topRows(coefficients_.size()) = -coefficients_;
    Dense middle = square_of(residual) / noise();
    if (options_.criterion.is_restricted)
      middle.topLeftCorner(covariance_.rows(), covariance_.rows()) += covariance_;
    return visit_gradient(nuisance(), rows_->visit_slopes(middle));
  }
  // A dispersion has few terms, so differences cost less than each row's leverage would.
  constexpr double kStep = 1e-4;
  const Parameters at{modes_.factors, correlation_, {}, nuisance()};
  VectorXd slopes(space_.basis.cols());
  for (Index k = 0; k < slopes.size(); ++k) {
    const auto moved = [&](double step) {
      return deviance({at.factors, at.correlation, {}, at.nuisance + step * space_.basis.col(k)});
    };
    const double before = moved(-kStep);
    slopes[k] = (moved(kStep) - before) / (2 * kStep);
  }
  deviance(at);
  return slopes;
}

VectorXd MixedLikelihood::family_gradient(const double* shift, const Quadrature::Averages& averages) const {
  const Index count = rows_->design().size();
  const Index width = space_.start.size();
  const Buffer<double> variances = equations_->row_variances(nullptr, averages.covariances.data());
  const Buffer<double> shifts = rows_->predictors(shift);
  const Buffer<double> slopes(rows_->backend(), count * width);
  run(rows_->backend(),
      backend::NuisanceSlopes{rows_->outcomes(),
                              rows_->expansions().predictors,
                              variances.data(),
                              shifts.data(),
                              averages.nuisance.data(),
                              {slopes.data(), count, width}},
      count);
  VectorXd sums = column_sums(rows_->backend(), slopes.rows(width));
  job_.ranks().sum(std::span(sums.data(), width));
  sums.head(rows_->constants().size() - 1) += rows_->constants().tail(rows_->constants().size() - 1);
  return space_.basis.transpose().lazyProduct(sums);
}

Gradient MixedLikelihood::gradient(bool with_nuisance) {
  if (is_direct()) return direct_gradient();
  backend::Backend& backend = rows_->backend();
  const bool has_noise = sums_.family().has_noise;
  equations_->invert(has_noise && options_.criterion.is_restricted ? &covariance_ : nullptr);
  const bool follows_weights = !has_noise && unknowns_ == Unknowns::Random;
  const bool integrates = follows_weights && quadrature_;
  const double* effects = modes_.effects.data();
  const Quadrature::Averages averages = integrates ? quadrature_->averages(effects) : Quadrature::Averages();
  Buffer<double> slopes;
  Buffer<double> shift;
  if (follows_weights) {
    const backend::Expansions rows = rows_->expansions();
    const double* means = integrates ? averages.effects.data() : effects;
    slopes = plus(backend, equations_->row_variances(rows.bends, averages.covariances.data()).data(), -2,
                  integrates ? averages.scores.data() : rows.scores, rows_->design().size());
    shift = equations_->solve(slopes.data(), plus(backend, means, -3, means, modes_.effects.size()).data());
  }
  Gradient found;
  for (Index t = 0; t < std::ssize(terms_); ++t) {
    const Index width = terms_[t].width();
    Dense spread = integrates ? Dense::Zero(width, width) : Dense(products(t, effects, effects) / noise());
    if (follows_weights) spread -= products(t, effects, shift.data());
    const Dense back = solve_general(modes_.factors[t].transpose(), Dense::Identity(width, width));
    found.information.push_back(sandwich(back, integrates ? averages.information : information(t)));
    found.spread.push_back(sandwich(back, spread));
  }
  if (with_nuisance && space_.basis.cols() > 0)
    found.nuisance = has_noise ? noise_gradient() : family_gradient(shift.data(), averages);
  if (!follows_weights) return found;
  found.coefficients =
      equations_->coefficient_scores(rows_->less_weighted(slopes.data(), {}, shift.data()).data());
  return found;
}

}  // namespace hetra::diffs
