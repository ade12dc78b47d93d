#include "hetra/simulator.hpp"

#include <unordered_map>

#include "core/checks.hpp"
#include "hetra/threads.hpp"
#include "mixed/model/observations.hpp"
#include "mixed/prediction/response_model.hpp"
#include "shared/row_tasks.hpp"
#include "support/unicode.hpp"

namespace hetra::diffs {
namespace {

/// The domains, or a further random factor.
struct DrawnTerm {
  explicit DrawnTerm(const Matrix& covariance)
      : root(matrix_power(as_dense(covariance), 0.5)), values(0, covariance.rows()) {}

  /// A row for each level.
  Dense effects(Random& random) const {
    Normal normal;
    Dense standard(std::ssize(is_drawn), root.rows());
    for (double& cell : std::span(standard.data(), standard.size())) cell = normal(random);
    return product(standard, root);
  }

  void add_to(std::span<double> predictors, const Dense& of_levels) const {
    for (Index i = 0; i < values.rows(); ++i) {
      if (is_drawn[level_of[i]]) predictors[i] += of_levels.row(level_of[i]).dot(as_vector(values.row(i)));
    }
  }

  Dense root;
  Matrix values;
  std::vector<Index> level_of;
  std::vector<bool> is_drawn;  ///< for each level that some row has
  std::unordered_map<Index, Index> place_of;
};

Model without_plain(Model model) {
  model.plain.reset();
  model.subgroups_predict_known = model.subgroups_predict_new = true;
  return model;
}

}  // namespace

struct Simulator::State {
  State(Model given, bool keeps)
      : predictor(without_plain(std::move(given)), keeps ? Level::Domain : Level::Population),
        model(predictor.model()),
        responses(model),
        keeps_effects(keeps),
        terms{DrawnTerm(model.variances.effect_covariance)} {
    for (const LevelEffects& factor : model.factors) {
      if (factor.is_random()) terms.emplace_back(factor.covariance);
    }
    for (std::size_t i = 0; i < model.domains.size(); ++i)
      fitted.emplace(composed(model.domains[i]), model.subgroup_of[i]);
    const Index q = std::ssize(model.terms.varying);
    centres.resize(std::ssize(model.subgroups), q);
    for (const Model::Subgroup& subgroup : model.subgroups) {
      centres.row(std::ssize(shares)) = as_vector(subgroup.coefficients).tail(q);
      shares.push_back(subgroup.share);
    }
    centres.rowwise() -=
        (as_vector(shares).transpose().lazyProduct(centres) / as_vector(shares).sum()).eval();
  }

  /// Adds a Gaussian model's noise to the predictors.
  void add_noise(const GroupedRows& domains, Random& random, std::span<double> out) const {
    const Nuisance& nuisance = model.nuisance;
    Dense of_visits;
    if (!nuisance.visits.empty()) {
      DrawnTerm visits(nuisance.visit_covariance);
      visits.is_drawn.resize(subgroup_of.size());
      of_visits = visits.effects(random) *
                  as_dense(nuisance.visit_covariance).diagonal().cwiseSqrt().cwiseInverse().asDiagonal();
    }
    Normal normal;
    for (Index domain = 0; domain < std::ssize(subgroup_of); ++domain) {
      double standard = 0;
      double last = -HUGE_VAL;
      for (const Index i : domains[domain]) {
        const double gap = times[i] - std::exchange(last, times[i]);
        const double a =
            model.correlation && std::isfinite(gap)
                ? backend::correlation_across(gap, 1 / model.correlation.time, model.correlation.step)
                : 0;
        standard = of_visits.size() > 0 ? of_visits(domain, static_cast<Index>(times[i]))
                                        : a * standard + std::sqrt(1 - a * a) * normal(random);
        out[i] += standard * std::sqrt(model.variances.noise / outcomes[i].prior);
      }
    }
  }

  void draw(const GroupedRows& domains, Random random, std::span<double> out) const {
    std::ranges::copy(predictors, out.begin());
    const Categorical any_subgroup(shares);
    for (const DrawnTerm& term : terms) {
      Dense effects = term.effects(random);
      for (Index d = 0; &term == terms.data() && d < effects.rows(); ++d)
        effects.row(d) += centres.row(subgroup_of[d] < 0 ? any_subgroup(random) : subgroup_of[d]);
      term.add_to(out, effects);
    }
    if (traits_of(model.family).has_noise) return add_noise(domains, random, out);
    for (std::size_t i = 0; i < out.size(); ++i) out[i] = responses.draw(outcomes[i], out[i], random);
  }

  /// Calls `use` with each replicate in turn. It draws a few at once.
  template <class Use>
  void draw_all(const Context& context, Index replicates, std::uint64_t seed, const Use& use) const {
    require(replicates >= 1, "there must be at least one replicate");
    const GroupedRows domains(terms[0].level_of, std::ssize(subgroup_of),
                              model.correlation ? times : std::span<const double>());
    Matrix some(context.threads(), std::ssize(predictors));
    for (Index first = 0; first < replicates; first += some.rows()) {
      context.pulse("simulating", static_cast<double>(first) / static_cast<double>(replicates));
      const Index count = std::min(some.rows(), replicates - first);
      parallel_for(context.threads(), count,
                   [&](Index k) { draw(domains, random_stream(seed, 1 + first + k), some.row(k)); });
      for (Index k = 0; k < count; ++k) use(some.row(k));
    }
  }

  Predictor predictor;
  const Model& model;
  ResponseModel responses;
  bool keeps_effects;
  std::vector<DrawnTerm> terms;
  Dense centres;  ///< about their mean
  std::vector<double> shares;
  std::unordered_map<std::string, Index> fitted;  ///< each of the model's domains, with its subgroup

  // Of the rows that were added.
  std::unordered_map<std::string, Index> place_of;
  std::vector<Index> subgroup_of;         ///< for each domain, or -1
  std::vector<double> predictors, times;  ///< the first without the effects that are drawn
  std::vector<backend::Outcome> outcomes;
};

Simulator::Simulator(Model model, bool keeps_effects)
    : state_(std::make_unique<State>(std::move(model), keeps_effects)) {}
Simulator::Simulator(Simulator&&) noexcept = default;
Simulator& Simulator::operator=(Simulator&&) noexcept = default;
Simulator::~Simulator() = default;

void Simulator::add(const std::string& domain, std::span<const double> terms, const RowDetails& details) {
  State& state = *state_;
  const Model& model = state.model;
  require(details.factors.size() == model.factors.size(),
          "a row needs a level of each of the model's factors");
  require(!std::isnan(details.time) || model.nuisance.visits.empty(), "a row needs its visit");
  std::vector entries(details.factors.begin(), details.factors.end());
  for (std::size_t t = 1; t < state.terms.size(); ++t) {
    require(std::ssize(entries[t - 1].values) == state.terms[t].root.rows(),
            "a row needs a value for each term of a factor");
    if (!state.keeps_effects || entries[t - 1].level >= std::ssize(model.factors[t - 1].levels))
      entries[t - 1].level = -1;
  }
  RowDetails known = details;
  known.factors = entries;
  const backend::Outcome outcome = state.responses.outcome(details);
  state.predictors.push_back(state.predictor.linear_predictor(domain, terms, known));
  state.outcomes.push_back(outcome);
  state.times.push_back(std::isnan(details.time) ? HUGE_VAL
                                                 : details.time);  // which no row is correlated with

  // A row without a name, or without a level, shares no effect.
  const Index alone = -std::ssize(state.times);
  const auto [entry, is_new] = state.place_of.try_emplace(composed(domain), std::ssize(state.subgroup_of));
  DrawnTerm& own = state.terms[0];
  if (is_new || domain.empty()) {
    const auto fitted = state.fitted.find(entry->first);
    entry->second = std::ssize(state.subgroup_of);
    state.subgroup_of.push_back(fitted == state.fitted.end() ? -1 : fitted->second);
    own.is_drawn.push_back(!state.keeps_effects || fitted == state.fitted.end());
  }
  own.level_of.push_back(entry->second);
  Eigen::VectorXd varying = as_vector(terms).tail(own.root.rows());
  if (!model.centring.origin.empty())
    varying -= as_vector(model.centring.origin).segment(std::ssize(model.terms.global), varying.size());
  own.values.append_row(std::span(varying.data(), varying.size()));
  for (std::size_t t = 1; t < state.terms.size(); ++t) {
    DrawnTerm& term = state.terms[t];
    const auto [level, values] = details.factors[t - 1];
    const auto [place, is_first] =
        term.place_of.try_emplace(level < 0 ? alone : level, std::ssize(term.is_drawn));
    if (is_first) term.is_drawn.push_back(entries[t - 1].level < 0);
    term.level_of.push_back(place->second);
    term.values.append_row(values);
  }
}

Matrix Simulator::draw(const Context& context, Index replicates, std::uint64_t seed) const {
  const Index count = std::ssize(state_->predictors);
  context.require_memory(size_product(replicates, count, 2 * sizeof(double)), "the simulated responses",
                         "draw fewer replicates");
  Matrix all(0, count);
  state_->draw_all(context, replicates, seed, [&](std::span<const double> own) { all.append_row(own); });
  return all;
}

std::vector<double> Simulator::residuals(const Context& context, std::span<const double> responses,
                                         Index replicates, std::uint64_t seed) const {
  require(responses.size() == state_->predictors.size(), "each row needs its response");
  std::vector<double> below(responses.size());
  std::vector<double> ties(responses.size(), 1);  // the response itself is one
  const bool has_trials = traits_of(state_->model.family).has_trials;
  state_->draw_all(context, replicates, seed, [&](std::span<const double> own) {
    for (std::size_t i = 0; i < own.size(); ++i) {
      // A table may round a share of successes.
      const double near = has_trials ? 0.49 / state_->outcomes[i].trials : 0;
      ties[i] += static_cast<double>(std::abs(own[i] - responses[i]) <= near);
      below[i] += static_cast<double>(own[i] < responses[i] - near);
    }
  });
  Random random = random_stream(seed, 0);
  for (std::size_t i = 0; i < below.size(); ++i)
    below[i] = std::isnan(responses[i])
                   ? NAN
                   : (below[i] + ties[i] * uniform(random)) / static_cast<double>(replicates + 1);
  return below;
}

}  // namespace hetra::diffs
