#include "mixed/crossproducts/resident_rows.hpp"

#include <algorithm>
#include <unordered_map>

#include "mixed/model/nuisance.hpp"
#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

// Of the levels' Gram matrices at a time: 8 MiB.
constexpr Index kGramCells = Index{1} << 20;

std::vector<Place> level_of_rows(std::span<const Index> starts) {
  std::vector<Place> levels;
  levels.reserve(starts.back());
  for (Place level = 0; level + 1 < std::ssize(starts); ++level) levels.resize(starts[level + 1], level);
  return levels;
}

void ensure(backend::Backend& backend, Buffer<double>& buffer, Index size) {
  if (buffer.size() != size) buffer = {backend, size};
}

}  // namespace

ResidentRows::ResidentRows(const Job& job, backend::Backend& backend, const DomainSet& set,
                           std::span<const Index> subgroup_of, const MixedDesign::Choices& choices,
                           std::span<const double> known)
    : job_(job),
      backend_(backend),
      design_(job.ranks(), set, subgroup_of, choices),
      family_(set.sums->family()),
      entry_count_(design_.effects() + design_.sparsity->entries),
      level_length_(typical_length(design_.starts)),
      order_(backend, design_.order),
      starts_(backend, design_.starts),
      couplings_(backend, design_.sparsity->couplings),
      level_of_(backend, level_of_rows(design_.starts)),
      coupling_of_(backend, std::exchange(design_.sparsity->coupling_of, {})),
      prior_weights_(sorted(prior_weights(set.sums->kept))),
      trials_(sorted(set.sums->kept.trials)),
      offsets_(sorted(known.empty() ? set.sums->kept.offsets : known)),
      times_(sorted(choices.is_serial ? set.sums->kept.times : std::span<const double>())),
      dense_(backend, design_.size() * design_.width()),
      entries_(backend, design_.size() *
                            (design_.effects() + design_.sparsity->entries / (choices.is_serial ? 2 : 1))),
      of_weights_(set.log_determinant()) {
  if (design_.size() > 0) take_columns();
  if (family_.is_count && set.sums->structure.dispersion.size() <= 1) tally_counts();
  set_nuisance(Eigen::VectorXd::Zero(nuisance_count(set.sums->structure)));
  if (family_.has_noise) whiten({});
}

Buffer<double> ResidentRows::sorted(std::span<const double> values) const {
  if (values.empty()) return {};
  return gathered(backend_, {Input<>(backend_, values).data(), 1, 1, order_.data()}, design_.size(), 1);
}

void ResidentRows::take_columns() {
  const Sums& sums = *design_.sums;
  const Index count = design_.size();
  const auto copy = [&](backend::Picked<double> from, Index columns, const Buffer<double>& to, Index first,
                        const double* origin = nullptr) {
    run(backend_, backend::CopyCells<double>{from, {to.data() + first, count, to.size() / count}, origin},
        count, columns);
  };
  const Input<> rows(backend_, sums.kept.rows);
  auto origin = sums.centring.origin;
  origin.resize(sums.width());
  const Input<> origins(backend_, origin);
  const Index terms = sums.terms.size();
  copy({rows.data(), terms + 1, 1, order_.data()}, terms, dense_, 0, origins.data());
  copy({rows.data() + terms, terms + 1, 1, order_.data()}, 1, dense_, design_.width() - 1,
       origins.data() + terms);
  const Buffer one(backend_, std::vector{1.0});
  for (const MixedDesign::Term& term : design_.terms) {
    if (term.factor == nullptr) {
      copy({dense_.data() + sums.global(), design_.width()}, term.width, entries_, term.first_entry);
    } else if (term.factor->values.columns() == 0) {
      copy({one.data(), 0, 0}, 1, entries_, term.first_entry);
    } else {
      copy({Input<>(backend_, term.factor->values).data(), term.width, 1, order_.data()}, term.width,
           entries_, term.first_entry);
    }
  }
  if (const Index width = sums.kept.nuisance_terms.columns(); width > 0)
    nuisance_terms_ =
        gathered(backend_, {Input<>(backend_, sums.kept.nuisance_terms).data(), width, 1, order_.data()},
                 count, width);
  if (design_.leading > 0) copy({entries_.data(), entries_.size() / count}, design_.effects(), dense_, terms);
}

backend::MixedRows ResidentRows::view(const Buffer<double>& dense, const Buffer<double>& entries) const {
  const Index count = design_.size();
  return {design_.effects(),
          design_.sparsity->random,
          design_.sparsity->fixed,
          starts_.data(),
          level_of_.data(),
          {dense.data(), count, design_.width()},
          {entries.data(), count, count > 0 && entries.size() > 0 ? entries.size() / count : entry_count_},
          coupling_of_.data(),
          couplings_.view(),
          level_length_};
}

backend::MixedRows ResidentRows::view() const { return view(dense(), loaded_); }

void ResidentRows::set_nuisance(const Eigen::VectorXd& parameters) {
  nuisance_ = parameters;
  staged_nuisance_ = {backend_, std::span(nuisance_.data(), nuisance_.size())};
  correlation_ = {-1};
  if (!family_.has_noise && (family_.has_dispersion || constants_.size() == 0)) sum_constants();
}

backend::Outcomes ResidentRows::outcomes() const {
  const Structure& structure = design_.sums->structure;
  // A Gaussian model's weights and offsets are in its rows.
  return {
      structure.family,
      view().dense,
      family_.has_noise ? nullptr : prior_weights_.data(),
      trials_.data(),
      {nuisance_terms_.data(), design_.size(), std::ssize(structure.dispersion) + std::ssize(structure.zero)},
      std::ssize(structure.dispersion),
      family_.is_ordinal ? nuisance_.size() : 0,
      staged_nuisance_.data()};
}

void ResidentRows::tally_counts() {
  const Observations& kept = design_.sums->kept;
  std::unordered_map<double, double> weight_of;
  for (const Index row : design_.order) {
    if (family_.has_dispersion && kept.nuisance_terms(row, 0) != 1) return;
    weight_of[kept.rows.row(row).back()] += kept.weights.empty() ? 1 : kept.weights[row];
  }
  std::vector<double> counts;
  std::vector<double> weights;
  for (const auto& [count, weight] : weight_of) {
    counts.push_back(count);
    weights.push_back(weight);
  }
  tallied_counts_ = {backend_, counts};
  tallied_weights_ = {backend_, weights};
  tallied_terms_ = {backend_, std::vector(counts.size(), 1.0)};
}

void ResidentRows::sum_constants() {
  backend::Outcomes rows = outcomes();
  if (const Index count = tallied_counts_.size(); count > 0) {
    rows.dense = tallied_counts_.rows(1);
    rows.priors = tallied_weights_.data();
    rows.terms = {tallied_terms_.data(), count, rows.dispersions};
  }
  const Index width = 1 + rows.dispersions;
  const Buffer<double> parts(backend_, rows.dense.count * width);
  run(backend_, backend::RowConstants{rows, {parts.data(), rows.dense.count, width}}, rows.dense.count);
  constants_ = column_sums(backend_, parts.rows(width));
  job_.ranks().sum(std::span(constants_.data(), width));
}

backend::Visits ResidentRows::visits() const {
  return {starts_.data(), times_.data(), std::ssize(design_.sums->structure.visits), whiteners_.data()};
}

Dense ResidentRows::visit_slopes(const Dense& middle) const {
  const backend::Rows<const double> rows = view().dense;
  const Buffer<double> mapped(backend_, rows.count * rows.width);
  if (rows.count > 0) backend_.apply_map(rows, Input<>(backend_, view_of(middle)).rows(), mapped.data());
  const Buffer<double> scratch(backend_, whiteners_.size());
  const Buffer<double> parts(backend_, whiteners_.size());
  run(backend_, backend::VisitSlopes{visits(), rows, mapped.rows(rows.width), scratch.data(), parts.data()},
      design_.levels());
  const Index count = visits().count;
  Dense sums = column_sums(backend_, parts.rows(count * count)).reshaped(count, count);
  job_.ranks().sum(std::span(sums.data(), sums.size()));
  return sums;
}

void ResidentRows::whiten(const SerialCorrelation& correlation) {
  if (std::exchange(correlation_, correlation) == correlation) return;
  levels_.reset();
  factors_.clear();
  const Index count = design_.size();
  const Index visit_count = visits().count;
  const bool has_model = times_.size() + nuisance_terms_.size() > 0;
  if (has_model || prior_weights_.size() + offsets_.size() > 0) {
    ensure(backend_, whitened_dense_, dense_.size());
    ensure(backend_, whitened_entries_, count * entry_count_);
    ensure(backend_, log_innovations_, has_model ? count : 0);
    const backend::Rows<double> whitened{whitened_dense_.data(), count, design_.width()};
    run(backend_,
        backend::WhitenRows{view(dense_, entries_),
                            prior_weights_.data(),
                            offsets_.data(),
                            visit_count > 0 ? nullptr : times_.data(),
                            1 / correlation.time,
                            whitened,
                            {whitened_entries_.data(), count, entry_count_},
                            log_innovations_.data(),
                            correlation.step,
                            outcomes().terms,
                            staged_nuisance_.data()},
        count);
    if (visit_count > 0) {
      ensure(backend_, whiteners_, design_.levels() * visit_count * visit_count);
      const Dense factor = visit_factor(nuisance_, visit_count);
      const Dense covariance = product(factor, factor.transpose());
      run(backend_,
          backend::WhitenVisits{visits(), Input<>(backend_, view_of(covariance)).data(), whitened,
                                log_innovations_.data()},
          design_.levels());
    }
  }
  log_determinant_ = of_weights_ + column_sums(backend_, log_innovations_.rows(1))[0];
  job_.ranks().sum(std::span(&log_determinant_, 1));
}

std::vector<double> ResidentRows::serial_log_determinants() const {
  std::vector<double> sums(design_.levels());
  if (log_innovations_.size() == 0) return sums;
  const Output<> out(backend_, sums);
  run(backend_,
      backend::SumRows{
          log_innovations_.rows(1), {}, starts_.data(), nullptr, {out.data(), design_.levels(), 1}},
      design_.levels());
  out.fetch();
  return sums;
}

void ResidentRows::load(std::span<const Dense> factors) {
  if (std::ranges::equal(factors, factors_) || design_.size() == 0) return;
  factors_.assign(factors.begin(), factors.end());
  Dense all = Dense::Identity(entry_count_, entry_count_);
  const Index lagged = entry_count_ - entries_.size() / design_.size();
  for (Index t = 0; t < design_.random_terms; ++t) {
    const auto [factor, width, sparse, first] = design_.terms[t];
    all.block(first, first, width, width) = factors[t];
    if (sparse >= 0) all.block(first + lagged, first + lagged, width, width) = factors[t];
  }
  ensure(backend_, loaded_, entries().size());
  backend_.apply_map(entries().rows(entry_count_), Input<>(backend_, view_of(all)).rows(), loaded_.data());
}

backend::Expansions ResidentRows::expansions() const {
  const Index count = expansions_.size() / 5;  // none before the first expansion
  double* first = expansions_.data();
  return {first, first + count, first + 2 * count, first + 3 * count,
          family_.has_noise ? nullptr : offsets_.data()};
}

Eigen::VectorXd ResidentRows::expand(const Eigen::VectorXd& coefficients, double* effects, About about,
                                     bool keeps_positive) {
  job_.pulse();
  const Index count = design_.size();
  const Index levels = design_.levels();
  const Index q = design_.effects();
  ensure(backend_, expansions_, 5 * count);
  ensure(backend_, inverses_, levels * q * q);
  ensure(backend_, scratch_, 2 * levels * q);
  ensure(backend_, level_sums_, 2 * levels);
  if (!family_.has_noise) levels_.reset();
  double* known = expansions_.data() + 4 * count;
  const Input<> staged(backend_, std::span(coefficients.data(), coefficients.size()));
  run(backend_,
      backend::PredictRows{view(), staged.data(), nullptr, effects + levels * q, expansions().offsets,
                           nullptr, 1, known},
      count);
  const backend::ExpandLevels task{view(),
                                   outcomes(),
                                   about,
                                   known,
                                   effects,
                                   expansions(),
                                   inverses_.data(),
                                   scratch_.data(),
                                   {level_sums_.data(), levels, 2},
                                   keeps_positive || about == About::Response};
  run(backend_,
      backend::is_written_out(task.outcomes.family) ? backend::TableTask(task)
                                                    : backend::ExpandLevelsByJets{task},
      levels);
  Eigen::VectorXd sums = column_sums(backend_, level_sums());
  job_.ranks().sum(std::span(sums.data(), 2));
  return sums;
}

Buffer<double> ResidentRows::less_weighted(const double* start, const Eigen::VectorXd& coefficients,
                                           const double* effects) const {
  Buffer<double> out(backend_, design_.size());
  const Input<> staged(backend_, std::span(coefficients.data(), coefficients.size()));
  const double* further = effects != nullptr ? effects + design_.levels() * design_.effects() : nullptr;
  run(backend_,
      backend::PredictRows{view(), staged.data(), effects, further, start, expansions().weights, -1,
                           out.data()},
      design_.size());
  return out;
}

Buffer<double> ResidentRows::predictors(const double* effects) const {
  Buffer<double> out(backend_, design_.size());
  run(backend_,
      backend::PredictRows{view(), nullptr, effects, effects + design_.levels() * design_.effects(), nullptr,
                           nullptr, 1, out.data()},
      design_.size());
  return out;
}

backend::Rows<const double> ResidentRows::working_rows(double* scores) {
  if (family_.has_noise) return view().dense;
  ensure(backend_, working_, dense_.size());
  backend::Expansions rows = expansions();
  if (scores != nullptr) rows.scores = scores;
  run(backend_, backend::ReweighRows{view().dense, rows, {working_.data(), design_.size(), design_.width()}},
      design_.size());
  return working_.rows(design_.width());
}

void ResidentRows::in_gram_parts(backend::Rows<const double> rows, const ReducedLevels::Use& use) const {
  const Index width = rows.width;
  std::vector<Index> lower;
  for (Index at = 0; at < width * width; ++at) {
    if (at % width <= at / width) lower.push_back(at);
  }
  const Buffer cells(backend_, lower);
  const Index most = std::min(1 + kGramCells / (width * width), design_.levels());
  const Buffer<double> squares(backend_, most * width * width);
  for (Index first = 0; first < design_.levels(); first += most) {
    const Index count = std::min(most, design_.levels() - first);
    std::vector<Index> cuts(design_.starts.begin() + first, design_.starts.begin() + first + count + 1);
    for (Index& cut : cuts) cut -= design_.starts[first];
    backend_.segment_gram({rows[design_.starts[first]], cuts.back(), width}, cuts, squares.data());
    use(gathered(backend_, {squares.data(), width * width, 1, nullptr, cells.data()}, count, cells.size())
            .rows(cells.size()),
        first);
  }
}

const ReducedLevels& ResidentRows::levels() {
  if (levels_) return *levels_;
  const auto grams = [this, rows = working_rows()](const ReducedLevels::Use& use) {
    in_gram_parts(rows, use);
  };
  return levels_.emplace(
      job_, backend_,
      ReducedLevels::Shape{design_.width() - 1 - design_.effects(), design_.effects(), design_.levels()},
      grams);
}

Dense ResidentRows::entry_gram() const {
  const backend::Rows<const double> rows = view(dense_, entries()).entries;
  const Buffer<double> scaled(backend_, family_.has_noise ? 0 : entries_.size());
  run(backend_,
      backend::ReweighRows{rows, {.weights = expansions().weights}, {scaled.data(), rows.count, rows.width}},
      scaled.size() / rows.width);
  Dense gram = gram_of(backend_, family_.has_noise ? rows : scaled.rows(rows.width));
  job_.ranks().sum(std::span(gram.data(), gram.size()));
  return gram;
}

Eigen::VectorXd ResidentRows::reach() const {
  const Eigen::VectorXd of_entries = column_reach(backend_, view(dense_, entries_).entries);
  Eigen::VectorXd reach(design_.coefficients());
  reach.tail(design_.width() - 1) =
      column_reach(backend_, dense_.rows(design_.width())).head(design_.width() - 1);
  for (Index t = design_.random_terms; t < std::ssize(design_.terms); ++t) {
    const auto [factor, width, sparse, first] = design_.terms[t];
    const Index levels = design_.sparse[sparse].levels;
    reach.segment(design_.first_coefficient(t), levels * width) =
        of_entries.segment(first, width).replicate(levels, 1);
  }
  for (const auto& theirs : all_values(job_.ranks(), std::vector(reach.begin(), reach.end())))
    reach = reach.cwiseMax(as_vector(theirs));
  return reach;
}

}  // namespace hetra::diffs
