#include "batches/refit.hpp"

#include <fmt/core.h>

#include <unordered_map>

#include "core/checks.hpp"
#include "core/context_state.hpp"
#include "mixed/model/nuisance.hpp"
#include "mixed/model/observations.hpp"

namespace hetra::diffs {
namespace {

constexpr const char* kNoise = "Residual";

Parameter entry_of(const std::string& factor, const std::vector<std::string>& terms, Index row,
                   Index column) {
  if (row == column)
    return {Parameter::Kind::Variance, fmt::format("var_{}|{}", terms[row], factor), factor, terms[row]};
  return {Parameter::Kind::Correlation, fmt::format("cor_{}.{}|{}", terms[row], terms[column], factor),
          factor, terms[column], terms[row]};
}

/// NaN if the fit has none. The domains and the noise have no factor.
auto listed_value(const std::string& factor, const Parameter& wanted) {
  return [factor, wanted](const Fit& fit) -> double {
    for (const VarianceParameter& each : fit.variance_parameters) {
      if (each.factor == factor && each.term == wanted.term && each.other_term == wanted.other_term)
        return each.estimate;
    }
    return NAN;
  };
}

}  // namespace

Context context_alone(const Context& context, Device device, int threads) {
  ContextOptions options = state_of(context).options;
  if (context.ranks().size() > 1 && !options.gpu) device = Device::Cpu;
  options.device = device;
  options.threads = threads;
  options.communicator = nullptr;
  options.progress = nullptr;
  return Context(options);
}

Refit::Refit(const Context& context, ModelFrame its_frame, const MixtureOptions& its_options,
             const Model* subgroups_of)
    : frame(std::move(its_frame)), options(its_options) {
  options.max_subgroups = 1;
  options.subgroup_count = 0;
  options.is_compared = false;
  options.validate();
  frame.structure = completed(frame.structure);
  options.is_restricted = options.is_restricted && traits_of(frame.structure.family).has_noise;
  Plan plan = frame.structure.plan(!frame.rows.times.empty(), !frame.rows.factors.empty());
  if (frame.structure.visits.empty()) plan.errors = options.errors;
  plan.nodes = options.quadrature;
  plan.validate();
  require(size() > 0, "the model needs rows");
  drop_aliased(context);
  if (subgroups_of != nullptr && subgroups_of->subgroups.size() > 1) {
    for (const Model::Subgroup& subgroup : subgroups_of->subgroups) subgroup_names.push_back(subgroup.name);
    std::unordered_map<std::string_view, Index> known;
    for (std::size_t d = 0; d < subgroups_of->domains.size(); ++d)
      known.emplace(subgroups_of->domains[d], subgroups_of->subgroup_of[d]);
    for (const std::string& name : frame.rows.domains.names) {
      if (!known.contains(name)) throw DataError(fmt::format("the model lacks the domain '{:.60}'", name));
      subgroup_of.push_back(known.at(name));
    }
  }
  list_groupings();
  list_columns();
  for (Index t = frame.structure.has_effects ? 0 : 1; t < std::ssize(groupings); ++t) list_variances(t);
  list_nuisance();
}

void Refit::drop_aliased(const Context& context) {
  const Context alone = context_alone(context, Device::Cpu, context.threads());
  Summaries summaries(frame.terms, frame.structure);
  summaries.add(alone, frame.rows);
  for (const Alias& alias : summaries.aliases(alone)) aliased.push_back(alias.term);
  if (aliased.empty()) return;
  const auto is_aliased = [&](const std::string& term) { return std::ranges::count(aliased, term) > 0; };
  std::vector<Index> kept;
  for (Index k = 0; k <= frame.terms.size(); ++k) {
    if (k == frame.terms.size() || !is_aliased(frame.terms.name(k))) kept.push_back(k);
  }
  frame.rows.rows = to_matrix(as_dense(frame.rows.rows)(Eigen::all, kept));
  for (Factor& factor : frame.rows.factors) {
    const auto& global = frame.terms.global;
    factor.place -= std::count_if(global.begin(), global.begin() + std::min(factor.place, std::ssize(global)),
                                  is_aliased);
  }
  std::erase_if(frame.terms.global, is_aliased);
  std::erase_if(frame.terms.varying, is_aliased);
}

void Refit::list_groupings() {
  static constexpr double kOne = 1;
  const Observations& rows = frame.rows;
  const Structure& structure = frame.structure;
  std::vector<Index> blocks;
  blocks.reserve(frame.terms.varying.size());
  for (const std::string& term : frame.terms.varying)
    blocks.push_back(structure.blocks.contains(term) ? structure.blocks.at(term) : 0);
  const Covariance form = options.covariance == Covariance::Auto ? structure.covariance : options.covariance;
  groupings.push_back(
      {rows.domains,
       frame.terms.varying,
       blocks,
       structure.has_effects ? form : Covariance::Given,
       {rows.rows.data() + frame.terms.global.size(), size(), std::ssize(blocks), rows.rows.columns(), 1}});
  for (const Factor& factor : rows.factors) {
    if (factor.is_random())
      groupings.push_back(
          {factor.levels, factor.terms, factor.blocks, further_form(options.covariance),
           factor.values.columns() > 0 ? MatrixView(factor.values) : MatrixView{&kOne, size(), 1, 0, 0}});
  }
}

// In the order of `MixedDesign::free_coefficients`, so that the same ones give way.
void Refit::list_columns() {
  const Terms& terms = frame.terms;
  const Index p = std::ssize(terms.global);
  for (Index s = 0; s < subgroups(); ++s) {
    for (Index k = p; k < terms.size(); ++k) {
      if (subgroups() > 1 || !frame.structure.zero_mean.contains(terms.name(k)))
        columns.push_back({terms.name(k), k, nullptr, subgroups() > 1 ? s : -1});
    }
  }
  for (Index k = 0; k <= p; ++k) {
    for (const Factor& factor : frame.rows.factors) {
      if (factor.is_random() || std::min(factor.place, p) != k) continue;
      for (Index level = 0; level < std::ssize(factor.levels.names); ++level)
        columns.push_back({factor.levels.names[level], level, &factor});
    }
    if (k < p) columns.push_back({terms.global[k], k});
  }
  std::stable_partition(columns.begin(), columns.end(), [](const FixedColumn& own) {
    return own.term == kInterceptName && own.subgroup < 0;
  });
}

void Refit::add(Parameter parameter, ParameterPlace place) {
  parameters.push_back(std::move(parameter));
  places.push_back(std::move(place));
}

void Refit::list_variances(Index grouping) {
  const Grouping& own = groupings[grouping];
  const Index q = std::ssize(own.terms);
  const Dense pattern = pattern_of({.blocks = own.blocks, .gram = Dense(q, q)}, own.form);
  const auto add_entry = [&](Index i, Index j) {
    const Parameter entry = entry_of(own.levels.name, own.terms, i, j);
    add(entry, {grouping, i, j, listed_value(grouping > 0 ? own.levels.name : "", entry)});
  };
  for (Index i = 0; i < q; ++i) add_entry(i, i);
  for (Index k = 0; k < q * q && own.form != Covariance::Given; ++k) {
    if (k % q < k / q && pattern(k) > 0) add_entry(k / q, k % q);
  }
}

void Refit::list_nuisance() {
  const Structure& structure = frame.structure;
  const auto add_other = [&](std::string name, std::function<double(const Fit&)> value) {
    add({Parameter::Kind::Other, std::move(name)}, {.value_in = std::move(value)});
  };
  const auto add_submodel = [&](std::string_view of, const std::vector<std::string>& terms,
                                Submodel Nuisance::*part) {
    for (std::size_t k = 0; k < terms.size(); ++k)
      add_other(fmt::format("{}_{}", of, terms[k]),
                [=](const Fit& fit) { return (fit.nuisance.*part).coefficients.at(k).estimate; });
  };
  if (structure.plan(false, false).is_direct())
    add({Parameter::Kind::Variance, "var_Residual", kNoise}, {.value_in = listed_value("", {})});
  if (structure.dispersion == std::vector<std::string>{kInterceptName}) {
    add_other("dispersion", [](const Fit& fit) { return std::exp(fit.nuisance.dispersion.predictor({})); });
  } else {
    add_submodel("dispersion", structure.dispersion, &Nuisance::dispersion);
  }
  add_submodel("zero", structure.zero, &Nuisance::zero);
  std::vector<std::string> borders;
  for (std::size_t k = 1; k < structure.categories.size(); ++k)
    borders.push_back(structure.categories[k - 1] + "|" + structure.categories[k]);
  add_submodel("threshold", borders, &Nuisance::thresholds);
  for (Index i = 0; i < std::ssize(structure.visits); ++i) {
    for (Index j = 0; j <= i; ++j) {
      add(entry_of(kNoise, structure.visits, i, j), {.value_in = [i, j](const Fit& fit) {
            const Matrix& all = fit.nuisance.visit_covariance;
            return i == j ? all(i, i) : all(i, j) / std::sqrt(all(i, i) * all(j, j));
          }});
    }
  }
  if (!frame.rows.times.empty() && structure.visits.empty() && options.errors != Errors::Independent)
    add_other("correlation_time", [](const Fit& fit) { return fit.correlation.time; });
}

double Refit::value(const FixedColumn& fixed, Index row) const {
  if (fixed.category != nullptr)
    return fixed.category->levels.of_row[row] == fixed.column ? fixed.category->value(row, 0) : 0;
  const bool has_it = fixed.subgroup < 0 || subgroup_of[frame.rows.domains.of_row[row]] == fixed.subgroup;
  return has_it ? frame.rows.rows(row, fixed.column) : 0;
}

ResponseFits Refit::blank_fits(Index count) const {
  ResponseFits fits{.parameters = parameters,
                    .models = std::vector<ResponseFit>(count),
                    .coefficients = std::vector(count * columns.size(), Coefficient{NAN, NAN, NAN}),
                    .values = Matrix(count, std::ssize(parameters)),
                    .aliased = aliased};
  as_dense(fits.values).setConstant(NAN);
  for (const FixedColumn& own : columns)
    fits.terms.push_back(
        own.subgroup < 0 ? own.term : fmt::format("{}|subgroup {}", own.term, subgroup_names[own.subgroup]));
  return fits;
}

void Refit::record(const Fit& fit, const Terms& fitted, std::span<const Index> place_of, Index response,
                   ResponseFits& fits) const {
  const Convergence& convergence = fit.report.convergence;
  fits.models[response] = {fit.likelihoods.rows,
                           fit.log_likelihood,
                           fit.likelihoods.nodes,
                           convergence.converged,
                           false,
                           convergence.converged ? "" : convergence.reason};
  for (std::size_t k = 0; k < places.size(); ++k)
    fits.values(response, static_cast<Index>(k)) = places[k].value_in(fit);
  for (std::size_t k = 0; k < columns.size(); ++k) {
    const FixedColumn& own = columns[k];
    const auto among = [&](const std::vector<std::string>& terms, const std::vector<Coefficient>& values) {
      const auto at = std::ranges::find(terms, own.term);
      if (at != terms.end() && !std::isnan(values[at - terms.begin()].std_error))
        fits.coefficients[response * columns.size() + k] = values[at - terms.begin()];
    };
    const Index subgroup = own.subgroup < 0 ? 0 : place_of.empty() ? own.subgroup : place_of[own.subgroup];
    if (own.category != nullptr) {
      const LevelEffects& sparse = fit.factors[own.category - frame.rows.factors.data()];
      among(sparse.levels, sparse.coefficients);
    } else if (own.column < std::ssize(frame.terms.global)) {
      among(fitted.global, fit.global);
    } else {
      among(fitted.varying, fit.subgroups[subgroup].coefficients);
    }
  }
}

ModelFrame gather(const Context& context, ModelFrame own) {
  if (context.ranks().size() == 1) return own;
  std::string bytes;
  pack(bytes, own.rows.domains.names);
  for (const Factor& factor : own.rows.factors) pack(bytes, factor.levels.names);
  pack_rows(bytes, own.rows);
  const Observations none = picked(own.rows, {});
  own.rows = none;
  for (const std::string& part : context.ranks().all_gather(std::move(bytes))) {
    Unpacker from(part);
    Observations more = none;
    more.domains.names = from.take<std::vector<std::string>>();
    for (Factor& factor : more.factors) factor.levels.names = from.take<std::vector<std::string>>();
    more = unpack_rows(from, std::move(more));
    renumber(more.domains, own.rows.domains.names);
    for (std::size_t t = 0; t < more.factors.size(); ++t)
      renumber(more.factors[t].levels, own.rows.factors[t].levels.names);
    append(own.rows, std::move(more));
  }
  return own;
}

}  // namespace hetra::diffs
