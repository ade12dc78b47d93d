#include "mixed/prediction/drawing.hpp"

#include "core/checks.hpp"
#include "hetra/threads.hpp"
#include "support/unicode.hpp"

namespace hetra::diffs {
namespace {

Model without_plain(Model model) {
  model.plain.reset();
  model.subgroups_predict_known = model.subgroups_predict_new = true;
  return model;
}

}  // namespace

bool has_usual_link(Distribution family) { return backend::is_written_out(family); }

Drawing::Drawing(Model given, bool keeps_effects)
    : predictor_(without_plain(std::move(given)), keeps_effects ? Level::Domain : Level::Population),
      responses_(model()),
      keeps_effects_(keeps_effects),
      terms_{DrawnTerm(model().variances.effect_covariance)} {
  const Model& model = this->model();
  for (const LevelEffects& factor : model.factors) {
    if (factor.is_random()) terms_.emplace_back(factor.covariance);
  }
  for (std::size_t i = 0; i < model.domains.size(); ++i)
    fitted_.emplace(composed(model.domains[i]), model.subgroup_of[i]);
  const Index q = std::ssize(model.terms.varying);
  centres_.resize(std::ssize(model.subgroups), q);
  for (const Model::Subgroup& subgroup : model.subgroups) {
    centres_.row(std::ssize(shares_)) = as_vector(subgroup.coefficients).tail(q);
    shares_.push_back(subgroup.share);
  }
  centres_.rowwise() -=
      (as_vector(shares_).transpose().lazyProduct(centres_) / as_vector(shares_).sum()).eval();
}

void Drawing::add(const std::string& domain, std::span<const double> terms, const RowDetails& details) {
  const Model& model = this->model();
  require(details.factors.size() == model.factors.size(),
          "a row needs a level of each of the model's factors");
  require(!std::isnan(details.time) || model.nuisance.visits.empty(), "a row needs its visit");
  std::vector entries(details.factors.begin(), details.factors.end());
  for (std::size_t t = 1; t < terms_.size(); ++t) {
    require(std::ssize(entries[t - 1].values) == terms_[t].root.rows(),
            "a row needs a value for each term of a factor");
    if (!keeps_effects_ || entries[t - 1].level >= std::ssize(model.factors[t - 1].levels))
      entries[t - 1].level = -1;
  }
  RowDetails known = details;
  known.factors = entries;
  const backend::Outcome outcome = responses_.outcome(details);
  predictors_.push_back(predictor_.linear_predictor(domain, terms, known));
  outcomes_.push_back(outcome);
  times_.push_back(std::isnan(details.time) ? HUGE_VAL : details.time);  // which no row is correlated with

  // A row without a name, or without a level, shares no effect.
  const Index alone = -std::ssize(times_);
  const auto [entry, is_new] = place_of_.try_emplace(composed(domain), std::ssize(subgroup_of_));
  DrawnTerm& own = terms_[0];
  if (is_new || domain.empty()) {
    const auto fitted = fitted_.find(entry->first);
    entry->second = std::ssize(subgroup_of_);
    subgroup_of_.push_back(fitted == fitted_.end() ? -1 : fitted->second);
    own.is_drawn.push_back(!keeps_effects_ || fitted == fitted_.end());
  }
  own.level_of.push_back(entry->second);
  Eigen::VectorXd varying = as_vector(terms).tail(own.root.rows());
  if (!model.centring.origin.empty())
    varying -= as_vector(model.centring.origin).segment(std::ssize(model.terms.global), varying.size());
  own.values.append_row(std::span(varying.data(), varying.size()));
  for (std::size_t t = 1; t < terms_.size(); ++t) {
    DrawnTerm& term = terms_[t];
    const auto [level, values] = details.factors[t - 1];
    const auto [place, is_first] =
        term.place_of.try_emplace(level < 0 ? alone : level, std::ssize(term.is_drawn));
    if (is_first) term.is_drawn.push_back(entries[t - 1].level < 0);
    term.level_of.push_back(place->second);
    term.values.append_row(values);
  }
}

void Drawing::add(const Observations& rows) {
  std::vector<Levels> levels;
  for (const Factor& factor : rows.factors) {
    auto names = model().factors.at(levels.size()).levels;
    renumber(levels.emplace_back(factor.levels), names);
  }
  const bool are_trials = traits_of(model().family).has_trials && rows.trials.empty();
  const double one = 1;
  std::vector<RowDetails::Entry> entries(levels.size());
  for (Index i = 0; i < rows.rows.rows(); ++i) {
    for (std::size_t t = 0; t < levels.size(); ++t) {
      const Matrix& values = rows.factors[t].values;
      entries[t] = {levels[t].of_row[i], values.columns() > 0 ? values.row(i) : std::span(&one, 1)};
    }
    const auto cell = [i](const std::vector<double>& list, double usual) {
      return list.empty() ? usual : list[i];
    };
    add(rows.domains.names[rows.domains.of_row[i]], rows.rows.row(i).first(rows.rows.columns() - 1),
        {cell(rows.times, NAN), cell(rows.offsets, 0), are_trials ? 1 : cell(rows.weights, 1), entries,
         rows.nuisance_terms.columns() > 0 ? rows.nuisance_terms.row(i) : std::span<const double>(),
         cell(are_trials ? rows.weights : rows.trials, 1)});
  }
}

void Drawing::add_noise(const GroupedRows& domains, Random& random, std::span<double> out) const {
  const Model& model = this->model();
  const Nuisance& nuisance = model.nuisance;
  Dense of_visits;
  if (!nuisance.visits.empty()) {
    DrawnTerm visits(nuisance.visit_covariance);
    visits.is_drawn.resize(subgroup_of_.size());
    of_visits = visits.effects(random) *
                as_dense(nuisance.visit_covariance).diagonal().cwiseSqrt().cwiseInverse().asDiagonal();
  }
  Normal normal;
  for (Index domain = 0; domain < std::ssize(subgroup_of_); ++domain) {
    double standard = 0;
    double last = -HUGE_VAL;
    for (const Index i : domains[domain]) {
      const double gap = times_[i] - std::exchange(last, times_[i]);
      const double a =
          model.correlation && std::isfinite(gap)
              ? backend::correlation_across(gap, 1 / model.correlation.time, model.correlation.step)
              : 0;
      standard = of_visits.size() > 0 ? of_visits(domain, static_cast<Index>(times_[i]))
                                      : a * standard + std::sqrt(1 - a * a) * normal(random);
      out[i] += standard * std::sqrt(model.variances.noise / outcomes_[i].prior);
    }
  }
}

void Drawing::draw_on_host(const GroupedRows& domains, Random random, std::span<double> out) const {
  std::ranges::copy(predictors_, out.begin());
  const Categorical any_subgroup(shares_);
  for (const DrawnTerm& term : terms_) {
    Dense effects = term.effects(random);
    for (Index d = 0; &term == terms_.data() && d < effects.rows(); ++d)
      effects.row(d) += centres_.row(subgroup_of_[d] < 0 ? any_subgroup(random) : subgroup_of_[d]);
    term.add_to(out, effects);
  }
  if (traits_of(model().family).has_noise) return add_noise(domains, random, out);
  for (std::size_t i = 0; i < out.size(); ++i) out[i] = responses_.draw(outcomes_[i], out[i], random);
}

Drawing::Batches::Batches(const Drawing& drawing, const Job& job, std::uint64_t seed)
    : drawing_(drawing), job_(job), seed_(seed) {
  const Model& model = drawing.model();
  is_sent_ = has_usual_link(model.family) && !model.correlation && model.nuisance.visits.empty() &&
             (model.subgroups.size() == 1 || std::ranges::count(drawing.subgroup_of_, -1) == 0);
  if (is_sent_) send();
}

void Drawing::Batches::send() {
  const Model& model = drawing_.model();
  const Index count = drawing_.rows();
  for (const DrawnTerm& term : drawing_.terms_) width_ += term.root.rows();
  auto fixed_parts = drawing_.predictors_;
  std::vector<double> loadings(count * width_);
  std::vector<Index> effect_of(count * width_);
  Index first = 0;
  for (const DrawnTerm& term : drawing_.terms_) {
    const Index q = term.root.rows();
    for (Index i = 0; i < count; ++i) {
      const Index level = term.level_of[i];
      const auto values = as_vector(term.values.row(i));
      for (Index k = 0; k < q; ++k) {
        loadings[i * width_ + first + k] = term.is_drawn[level] ? term.root.row(k).dot(values) : 0;
        effect_of[i * width_ + first + k] = effects_ + level * q + k;
      }
      if (first == 0 && term.is_drawn[level])
        fixed_parts[i] += drawing_.centres_.row(std::max<Index>(0, drawing_.subgroup_of_[level])).dot(values);
    }
    first += q;
    effects_ += q * std::ssize(term.is_drawn);
  }
  std::vector<double> sizes(count);
  std::ranges::transform(drawing_.outcomes_, sizes.begin(), [&](const backend::Outcome& row) {
    if (model.family.kind == Family::Gaussian) return std::sqrt(model.variances.noise / row.prior);
    return model.family.kind == Family::Binomial ? row.trials : std::exp(std::min(row.first, 40.0));
  });
  fixed_parts_ = {job_.backend(), fixed_parts};
  loadings_ = {job_.backend(), loadings};
  sizes_ = {job_.backend(), sizes};
  effect_of_ = {job_.backend(), effect_of};
}

backend::Buffer<double> Drawing::Batches::draw(Index first, Index count) const {
  backend::Backend& backend = job_.backend();
  const Index rows = drawing_.rows();
  if (rows == 0) return {};
  if (!is_sent_) {
    const GroupedRows domains(drawing_.terms_[0].level_of, std::ssize(drawing_.subgroup_of_),
                              drawing_.model().correlation ? drawing_.times_ : std::span<const double>());
    Matrix drawn(count, rows);
    parallel_for(job_.threads(), count, [&](Index k) {
      drawing_.draw_on_host(domains, random_stream(seed_, 1 + first + k), drawn.row(k));
    });
    return {backend, cells_of(drawn)};
  }
  const backend::Buffer<double> effects(backend, count * effects_);
  backend::Buffer<double> drawn(backend, count * rows);
  backend.run_grid(backend::DrawEffects{{seed_, first}, {effects.data(), count, effects_}}, count, effects_);
  backend.run_grid(backend::DrawResponses{{seed_, first},
                                          drawing_.model().family.kind,
                                          fixed_parts_.data(),
                                          loadings_.rows(width_),
                                          effect_of_.data(),
                                          sizes_.data(),
                                          effects.rows(effects_),
                                          {drawn.data(), count, rows}},
                   count, rows);
  return drawn;
}

}  // namespace hetra::diffs
