#include "batches/batch_plan.hpp"

#include "batches/single_fits.hpp"
#include "mixed/inference/overdispersion.hpp"
#include "mixed/prediction/drawing.hpp"
#include "mixed/solver/quadrature.hpp"

namespace hetra::diffs {
namespace {

using backend::FitResponses;

// Each step inverts the dense unknowns' matrix in full, which past these sizes loses to the sparse solver.
constexpr Index kFewDense = 96;
constexpr Index kMostDense = 320;
constexpr Index kCubesForEachRow = 300;
// The curvature takes a gradient for each.
constexpr Index kMostBatchVariables = 64;

/// A design without effects still has levels, which share out its rows.
Index width_of(const Grouping& grouping) {
  return grouping.form == Covariance::Given ? 1 : std::ssize(grouping.terms);
}

Index effects_of(const Grouping& grouping) { return std::ssize(grouping.levels.names) * width_of(grouping); }

bool has_batch_likelihood(const Refit& refit) {
  const Structure& structure = refit.frame.structure;
  const Grouping& domains = refit.groupings[0];
  const bool is_serial = !refit.frame.rows.times.empty() && refit.options.errors != Errors::Independent;
  const std::vector<std::string> dispersion(traits_of(structure.family).has_dispersion ? 1 : 0,
                                            kInterceptName);
  const auto has_levels = [&](const Grouping& own) {
    return own.form == Covariance::Given ||
           std::ssize(own.levels.names) > (&own == &domains ? refit.subgroups() : 1);
  };
  return has_usual_link(structure.family) && structure.dispersion == dispersion && structure.visits.empty() &&
         !is_serial && !refit.options.variances &&
         (domains.form != Covariance::Auto || width_of(domains) == 1) &&
         std::ranges::all_of(refit.groupings, has_levels);
}

}  // namespace

std::unique_ptr<BatchPlan> BatchPlan::of(const Refit& refit, std::span<const Index> row_of) {
  if (!has_batch_likelihood(refit)) return nullptr;
  const bool has_noise = traits_of(refit.frame.structure.family).has_noise;
  const auto& groupings = refit.groupings;
  Index leading = -1;
  Index dense = std::ssize(refit.columns);
  for (Index t = 0; t < std::ssize(groupings); ++t) {
    dense += effects_of(groupings[t]);
    if (width_of(groupings[t]) <=
            (has_noise ? backend::kMostBatchEffects : backend::kMostIntegratedEffects) &&
        (leading < 0 ||
         (refit.frame.structure.has_effects && effects_of(groupings[t]) > effects_of(groupings[leading]))))
      leading = t;
  }
  if (leading < 0) return nullptr;
  dense -= effects_of(groupings[leading]);
  const Index variables = std::ssize(refit.parameters) + (has_noise ? 0 : std::ssize(refit.columns));
  if (dense > kMostDense || (dense > kFewDense && dense * dense * dense > kCubesForEachRow * refit.size()) ||
      variables > kMostBatchVariables)
    return nullptr;
  return std::make_unique<BatchPlan>(refit, leading, row_of);
}

BatchPlan::BatchPlan(const Refit& refit, Index leading, std::span<const Index> row_of)
    : refit_(refit), groupings_{leading} {
  const Observations& rows = refit.frame.rows;
  const Grouping& first = refit.groupings[leading];
  GroupedRows grouped(first.levels.of_row, std::ssize(first.levels.names));
  order_ = std::move(grouped.order);
  starts_ = std::move(grouped.starts);
  source_rows_ = row_of.empty() ? order_ : picked(std::vector(row_of.begin(), row_of.end()), order_);
  priors_ = picked(prior_weights(rows), order_);
  trials_ = picked(rows.trials, order_);
  offsets_ = picked(rows.offsets, order_);
  for (const double prior : priors_) log_priors_ += std::log(prior);

  for (Index t = 0; t < std::ssize(refit.groupings); ++t) {
    if (t == leading) continue;
    groupings_.push_back(t);
    entries_ += static_cast<int>(width_of(refit.groupings[t]));
  }
  const Index q =
      width_of(first) <= backend::kMostIntegratedEffects ? width_of(first) : backend::kMostBatchEffects;
  take_fixed(q + entries_);
  Index column = 0;
  for (const Index t : groupings_) {
    const Index width = t == leading ? q : width_of(refit.groupings[t]);
    take_term(refit.groupings[t], width, std::exchange(column, column + width));
  }
  list_levels(first);
  const auto here = []<class T>(std::span<const T> values) { return values.data(); };
  if (traits_of(refit.frame.structure.family).has_noise) {
    sums_ = backend::sums_of(task(here).design);
  } else if (refit.frame.structure.has_effects) {
    ladder_ = quadrature_ladder(refit.options.quadrature, std::ssize(terms_), q);
    for (const Index nodes : ladder_) grids_.push_back(node_grid(nodes, q));
  }
  on_host_ = task(here);
  on_host_.rules = nullptr;
}

// Orthogonal columns of mean square 1 make every tolerance free of the terms' units and origins. Gram and
// Schmidt's method, applied twice, keeps the digits of a column whose offset is large beside its spread.
void BatchPlan::take_fixed(Index first_column) {
  constexpr double kExplained = 1e-22;
  const Index count = refit_.size();
  const auto wanted = std::ssize(refit_.columns);
  const Eigen::VectorXd shares =
      (priors_.empty() ? Eigen::VectorXd::Ones(count) : Eigen::VectorXd(as_vector(priors_))) / count;
  Eigen::MatrixXd basis(count, wanted);
  Dense triangle = Dense::Zero(wanted, wanted);
  for (Index k = 0; k < wanted; ++k) {
    const Index place = std::ssize(free_);
    auto own = basis.col(place);
    for (Index i = 0; i < count; ++i) own[i] = refit_.value(refit_.columns[k], order_[i]);
    const bool is_ones = (own.array() == 1).all();
    const double squares = own.cwiseAbs2().dot(shares);
    triangle.col(place).setZero();
    for (Index j = 0; j < 2 * place; ++j) {
      const double along = basis.col(j % place).cwiseProduct(shares).dot(own);
      own -= along * basis.col(j % place);
      triangle(j % place, place) += along;
    }
    const double rest = own.cwiseAbs2().dot(shares);
    if (rest <= kExplained * squares) continue;
    own /= triangle(place, place) = std::sqrt(rest);
    if (refit_.options.is_restricted) deviance_shift_ += std::log(rest);
    if (is_ones) intercept_ = place;
    free_.push_back(k);
  }
  const Index p = std::ssize(free_);
  values_ = Dense::Zero(count, first_column + p);
  values_.rightCols(p) = basis.leftCols(p);
  contrasts_ = Dense::Identity(p, p);
  for (Index i = p - 1; i >= 0; --i) {
    for (Index j = i + 1; j < p; ++j) contrasts_.row(i) -= triangle(i, j) * contrasts_.row(j);
    contrasts_.row(i) /= triangle(i, i);
  }
}

void BatchPlan::take_term(const Grouping& grouping, Index width, Index first_column) {
  const Index count = refit_.size();
  const Index q = width_of(grouping);
  const auto levels = static_cast<int>(grouping.levels.names.size());
  terms_.push_back({static_cast<int>(width), levels, random_, static_cast<int>(variable_of_.size())});
  if (terms_.size() > 1) random_ += levels * static_cast<int>(width);
  Dense columns(count, q);
  for (Index k = 0; k < count * q; ++k) columns(k) = grouping.values(order_[k / q], k % q);
  const Eigen::VectorXd priors =
      priors_.empty() ? Eigen::VectorXd::Ones(count) : Eigen::VectorXd(as_vector(priors_));
  RandomTerm term{.blocks = grouping.blocks,
                  .levels = levels,
                  .rows = count,
                  .gram = Dense(q, q),
                  .to_centred = Dense::Identity(q, q)};
  for (Index k = q - 1; k >= 0; --k) {
    if ((columns.col(k).array() == 1).all()) term.intercept = k;
  }
  for (Index k = 0; k < q && term.intercept >= 0; ++k) {
    if (k != term.intercept)
      columns.col(k).array() -= term.to_centred(term.intercept, k) =
          columns.col(k).dot(priors) / priors.sum();
  }
  for (Index k = 0; k < q * q; ++k)
    term.gram(k) = columns.col(k / q).cwiseProduct(priors).dot(columns.col(k % q));
  const Dense basis = standard_basis(term, grouping.form);
  if (grouping.form != Covariance::Given) values_.middleCols(first_column, q) = columns.lazyProduct(basis);

  Eigen::VectorXd sizes = sandwich(term.to_centred.transpose(), term.gram).diagonal() / levels;
  if (grouping.form == Covariance::Isotropic) sizes.setConstant(sizes.maxCoeff());
  for (const auto& [list, square] :
       {std::pair(&bases_, product(term.to_raw(), basis)), std::pair(&sizes_, Dense(sizes.asDiagonal()))}) {
    for (Index k = 0; k < width * width; ++k)
      list->push_back(std::max(k / width, k % width) < q ? square(k / width, k % width) : 0);
  }
  take_variables(term, grouping.form, width);
}

void BatchPlan::take_variables(const RandomTerm& term, Covariance form, Index width) {
  const auto first = variable_of_.size();
  variable_of_.resize(first + width * width, -1);
  const Dense pattern = pattern_of(term, form);
  const auto levels = static_cast<double>(term.levels);
  for (Index i = 0; i < term.width() && form != Covariance::Given; ++i) {
    const bool is_shared = i > 0 && is_isotropic(form);
    const int diagonal = static_cast<int>(variables_.size()) - (is_shared ? 1 : 0);
    if (is_shared) variables_.back().effects += levels;
    for (Index j = i; j >= 0; --j) {
      if (pattern(i, j) == 0) continue;
      if (!is_shared) variables_.push_back({diagonal, levels, levels / static_cast<double>(term.rows)});
      variable_of_[first + i * width + j] = static_cast<int>(variables_.size()) - 1;
    }
  }
}

void BatchPlan::list_levels(const Grouping& leading) {
  slots_.reserve(refit_.size() * entries_);
  column_starts_ = {0};
  for (std::size_t level = 0; level < leading.levels.names.size(); ++level) {
    const auto first_slot = std::ssize(slots_);
    for (Index i = starts_[level]; i < starts_[level + 1]; ++i) {
      for (std::size_t t = 1; t < terms_.size(); ++t) {
        const auto own = static_cast<int>(refit_.groupings[groupings_[t]].levels.of_row[order_[i]]);
        for (int k = 0; k < terms_[t].width; ++k)
          slots_.push_back(terms_[t].first_effect + own * terms_[t].width + k);
      }
    }
    const auto slots = std::span(slots_).subspan(first_slot);
    std::vector touched(slots.begin(), slots.end());
    std::ranges::sort(touched);
    touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
    for (std::int32_t& slot : slots)
      slot = static_cast<std::int32_t>(std::ranges::lower_bound(touched, slot) - touched.begin());
    columns_.insert(columns_.end(), touched.begin(), touched.end());
    for (int k = 0; k < std::ssize(free_); ++k) columns_.push_back(random_ + k);
    column_starts_.push_back(std::ssize(columns_));
  }
}

template <class Put>
FitResponses BatchPlan::task(const Put& put) const {
  const auto list = [&]<class T>(const std::vector<T>& values) {
    return values.empty() ? nullptr : put(std::span<const T>(values));
  };
  const auto table = [&](const Dense& values) {
    return backend::Rows<const double>{put(std::span<const double>(values.data(), values.size())),
                                       values.rows(), values.cols()};
  };
  std::vector<backend::NodeGrid> rules(grids_.size());
  std::ranges::transform(grids_, rules.begin(), table);
  const MixtureOptions& options = refit_.options;
  return {.design = {.family = refit_.frame.structure.family.kind,
                     .is_restricted = options.is_restricted,
                     .effects = terms_[0].width,
                     .entries = entries_,
                     .random = random_,
                     .fixed = static_cast<int>(free_.size()),
                     .term_count = static_cast<int>(terms_.size()),
                     .cells = static_cast<int>(variable_of_.size()),
                     .variances = static_cast<int>(variables_.size()),
                     .terms = list(terms_),
                     .variable_of = list(variable_of_),
                     .variables = list(variables_),
                     .levels = std::ssize(starts_) - 1,
                     .starts = list(starts_),
                     .column_starts = list(column_starts_),
                     .columns = list(columns_),
                     .values = table(values_),
                     .slots = list(slots_),
                     .priors = list(priors_),
                     .trials = list(trials_),
                     .offsets = list(offsets_),
                     .sums = list(sums_)},
          .responses = {{.rows = list(source_rows_)}, 0, intercept_ >= 0, log_priors_},
          .rules = list(rules),
          .rule_count = static_cast<int>(rules.size()),
          .least_gain = options.quadrature > 0 ? -HUGE_VAL : kLeastGainOfNodes,
          .contrasts = table(contrasts_).data,
          .intercept = static_cast<int>(intercept_),
          .bases = list(bases_),
          .sizes = list(sizes_)};
}

// A fit takes about 25 gradients, and one of counts passes over the rows three times for each. The lanes of a
// vector make those about four times as fast as a single fit's.
double BatchPlan::operations() const {
  const backend::BatchDesign& design = on_host_.design;
  const double of_levels =
      size_product(25, design.effects, std::ssize(columns_), design.effects + design.fixed) +
      size_product(25, design.dense(), design.dense(), design.dense());
  return (of_levels + size_product(refit_.size(), design.has_noise()
                                                      ? 10 + values_.cols()
                                                      : 75 * (kRowOperations + values_.cols()))) /
         4;
}

void BatchPlan::send(backend::Backend& backend) {
  backend_ = &backend;
  buffers_.clear();
  sent_ = task([&]<class T>(std::span<const T> values) {
    return reinterpret_cast<const T*>(buffers_.emplace_back(backend, std::as_bytes(values)).data());
  });
}

backend::Buffer<double> BatchPlan::start(backend::Picked<double> cells, Index count) const {
  backend::Buffer<double> results(*backend_, count * result_columns());
  FitResponses task = sent_;
  cells.rows = task.responses.cells.rows;
  task.responses.cells = cells;
  task.responses.count = count;
  task.out = {results.data(), count, result_columns()};
  backend_->fit_responses(task, on_host_.design);
  return results;
}

bool BatchPlan::record(const double* results, Index response, ResponseFits& fits) const {
  ResponseFit& model = fits.models[response];
  model.rows = static_cast<Index>(results[FitResponses::kRows]);
  if (results[FitResponses::kVerdict] == double{FitResponses::kConstant}) {
    model.is_batched = true;
    model.reason = model.rows == 0 ? kBlankResponse : kConstantResponse;
    return true;
  }
  const Index p = std::ssize(free_);
  if (results[FitResponses::kVerdict] != double{FitResponses::kFitted} ||
      (refit_.needs_tests && is_overdispersed(results + FitResponses::kPearson, p)))
    return false;
  const auto rule = static_cast<std::size_t>(results[FitResponses::kRule]);
  model = {model.rows, -(results[FitResponses::kDeviance] + deviance_shift_) / 2,
           rule > 0 ? ladder_[rule - 1] : 1, true, true};
  const double* estimates = results + on_host_.first_estimate();
  for (Index k = 0; k < p; ++k)
    fits.coefficients[response * refit_.columns.size() + free_[k]] = {estimates[k], estimates[p + k],
                                                                      estimates[2 * p + k]};
  for (Index k = 0; k < std::ssize(refit_.places); ++k) {
    const ParameterPlace& place = refit_.places[k];
    const double scale = results[FitResponses::kScale];
    double& value = fits.values(response, k) = on_host_.design.has_noise() ? scale : 1 / scale;
    if (place.grouping < 0) continue;
    const backend::BatchTerm& term =
        terms_[std::ranges::find(groupings_, place.grouping) - groupings_.begin()];
    const backend::Rows<const double> covariance{results + FitResponses::kCovariances + term.first_cell,
                                                 term.width, term.width};
    value = covariance[place.row][place.column];
    if (place.row != place.column)
      value = std::clamp(
          value / std::sqrt(covariance[place.row][place.row] * covariance[place.column][place.column]), -1.0,
          1.0);
  }
  return true;
}

}  // namespace hetra::diffs
