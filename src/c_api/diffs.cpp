#include <algorithm>
#include <array>
#include <cmath>

#include "c_api/handles.hpp"
#include "jobs/fit_output.hpp"
#include "jobs/predict.hpp"
#include "support/given_subgroups.hpp"

using namespace hetra;
using namespace hetra::c;

struct hetra_summaries {
  diffs::Summaries value;
};

namespace {

/// Each of the kept names' place among all, or -1.
std::vector<Index> places_among(const std::vector<std::string>& all, const std::vector<std::string>& kept) {
  std::vector<Index> places;
  places.reserve(kept.size());
  std::unordered_map<std::string_view, Index> place_of;
  for (const std::string& name : all) place_of.emplace(name, std::ssize(place_of));
  for (const std::string& name : kept) places.push_back(place_of.contains(name) ? place_of.at(name) : -1);
  return places;
}

}  // namespace

/// Its arrays have a place for each of the caller's terms, also for one that was dropped as aliased.
struct hetra_fit {
  hetra_fit(jobs::Fitted job, const diffs::Terms& all, Index rows, diffs::Level level)
      : result(jobs::fit_result({job, job.fit, job.summaries->names(), rows})),
        design(job.stored_design()),
        predictor(job.model().model, level),
        terms(all),
        global_places(places_among(all.global, job.summaries->terms().global)),
        varying_places(places_among(all.varying, job.summaries->terms().varying)),
        value(std::move(job.fit)),
        centres(0, std::ssize(all.varying)),
        errors(centres),
        global(std::ssize(all.global), 2),
        domain_coefficients(widened(value.domain_coefficients)),
        effect_covariance(centres.columns(), centres.columns()) {
    for (const diffs::Subgroup& subgroup : value.subgroups) {
      centres.append_row(spread(subgroup.coefficients, &diffs::Coefficient::estimate, 0));
      errors.append_row(spread(subgroup.coefficients, &diffs::Coefficient::std_error, NAN));
    }
    for (Index k = 0; k < global.rows(); ++k) global(k, 1) = NAN;
    const auto listed = places_among(all.global, job.global.names);
    for (std::size_t k = 0; k < listed.size(); ++k) {
      global(listed[k], 0) = job.global.coefficients[k].estimate;
      global(listed[k], 1) = job.global.coefficients[k].std_error;
    }
    for (const diffs::LevelEffects& factor : value.factors) {
      if (!factor.variance)
        std::ranges::copy(places_among(all.global, factor.levels), std::back_inserter(sparse_places));
    }
    std::erase(sparse_places, -1);
    const Matrix covariances = widened(value.variances.effect_covariance);
    for (Index k = 0; k < covariances.rows(); ++k)
      std::ranges::copy(covariances.row(k), effect_covariance.row(varying_places[k]).begin());
    value.domain_coefficients = {};
    value.probability.resize(value.subgroup_of.size(), 1);
  }

  [[nodiscard]] std::vector<double> spread(const std::vector<diffs::Coefficient>& kept,
                                           double diffs::Coefficient::*part, double dropped) const {
    std::vector<double> all(terms.varying.size(), dropped);
    for (std::size_t k = 0; k < kept.size(); ++k) all[varying_places[k]] = kept[k].*part;
    return all;
  }

  /// With a column of zeros for each dropped varying term.
  [[nodiscard]] Matrix widened(const Matrix& kept) const {
    Matrix all(kept.rows(), std::ssize(terms.varying));
    for (Index i = 0; i < kept.rows(); ++i) {
      for (Index k = 0; k < kept.columns(); ++k) all(i, varying_places[k]) = kept(i, k);
    }
    return all;
  }

  [[nodiscard]] std::vector<double> kept_terms(std::span<const double> row) const {
    if (std::ssize(row) != terms.size()) throw InvalidArgument("a row needs a value for each term");
    std::vector<double> kept;
    kept.reserve(row.size());
    for (const Index place : global_places) kept.push_back(place < 0 ? 0 : row[place]);
    for (const Index place : varying_places) kept.push_back(row[terms.global.size() + place]);
    return kept;
  }

  /// What the terms that are stored sparsely add to a row's predictor.
  [[nodiscard]] double sparse_part(std::span<const double> row) const {
    double sum = 0;
    for (const Index place : sparse_places) sum += row[place] * global(place, 0);
    return sum;
  }

  hetra_result result;
  io::Design design;
  diffs::Predictor predictor;
  diffs::Terms terms;
  std::vector<Index> global_places, varying_places, sparse_places;  ///< of the kept terms
  diffs::Fit value;
  Matrix centres, errors, global, domain_coefficients, effect_covariance;
};

namespace {

/// A fit here has its predictor, and so also takes the level of that.
template <class Settings>
struct WithLevel : Settings {
  diffs::Level level = diffs::Level::Domain;

  void declare(
      jobs::Options& options) {  // NOLINT(bugprone-derived-method-shadowing-base-method): it extends that
    Settings::declare(options);
    jobs::declare_level(options, level);
  }
};

std::vector<std::string> numbered(const char* prefix, Index count) {
  if (count < 0 || count > 10'000)
    throw InvalidArgument("there must be between 0 and 10,000 terms of each kind");
  std::vector<std::string> names(count, prefix);
  for (Index k = 0; k < count; ++k) names[k] += std::to_string(k);
  return names;
}

hetra_fit fit_with(const Context& context, diffs::Summaries& summaries, const int64_t* subgroups,
                   bool is_given, const char* options) {
  const auto settings = settings_from<WithLevel<jobs::MethodSettings>>(options);
  GivenSubgroups given;
  if (is_given && subgroups == nullptr && summaries.domains() > 0)
    throw InvalidArgument("each domain needs one subgroup");
  for (Index i = 0; is_given && i < summaries.domains(); ++i)
    given[summaries.names()[i]] = std::to_string(subgroups[i]);
  summaries.share_out(context);
  const auto partition =
      is_given ? share_out_subgroups(context.ranks(), given, summaries.names()) : std::vector<std::string>();
  // The caller keeps the summaries, and the handle copies what it needs of them.
  const std::shared_ptr<const diffs::Summaries> borrowed(std::shared_ptr<void>(), &summaries);
  const Index rows = context.ranks().total(summaries.total_rows());
  return {jobs::fit_summaries(context, borrowed, partition, settings), summaries.terms(), rows,
          settings.level};
}

hetra_result with_intervals(const jobs::Predicted& found) {
  hetra_result result(found.result());
  result.sources = found.subgroups;
  result.values = Matrix(0, 3);
  for (const diffs::Prediction& row : found.rows) {
    result.values.append_row(std::array{row.value, row.lower, row.upper});
    result.source_of.push_back(row.subgroup);
  }
  return result;
}

hetra_view view_of(const hetra_fit* fit, Matrix hetra_fit::*part) {
  return fit != nullptr ? to_c(fit->*part) : hetra_view{};
}

}  // namespace

hetra_status hetra_summaries_create(int64_t global_terms, int64_t varying_terms,
                                    hetra_summaries** summaries) {
  return created(summaries, [&] {
    return hetra_summaries{diffs::Summaries({numbered("x", global_terms), numbered("z", varying_terms)})};
  });
}

hetra_status hetra_summaries_add(hetra_context* context, hetra_summaries* summaries, hetra_view rows,
                                 const int64_t* domains) {
  return guarded([&] {
    // Rows of one domain mostly come in runs, and each run needs only one name.
    std::vector<Index> offsets;
    std::vector<std::string> names;
    for (Index i = 0; i < rows.rows; ++i) {
      if (i > 0 && domains[i] == domains[i - 1]) continue;
      offsets.push_back(i);
      names.push_back(std::to_string(present(domains, "the domains")[i]));
    }
    offsets.push_back(rows.rows);
    present(summaries, "the summaries")
        ->value.add(present(context, "the context")->get(), from_c(rows), offsets, names);
  });
}

hetra_status hetra_summaries_add_named(hetra_context* context, hetra_summaries* summaries, hetra_view rows,
                                       const char* const* domains) {
  return guarded([&] {
    present(summaries, "the summaries")
        ->value.add(present(context, "the context")->get(), from_c(rows),
                    strings(domains, rows.rows, "the domains"));
  });
}

int64_t hetra_summaries_domains(const hetra_summaries* summaries) {
  return summaries != nullptr ? summaries->value.domains() : 0;
}

const char* hetra_summaries_name(const hetra_summaries* summaries, int64_t domain) {
  return summaries != nullptr ? text_at(summaries->value.names(), domain) : nullptr;
}

void hetra_summaries_destroy(hetra_summaries* summaries) { delete summaries; }

hetra_status hetra_fit_create(hetra_context* context, hetra_summaries* summaries, const char* options,
                              hetra_fit** fit) {
  return created(fit, [&] {
    return present(context, "the context")->ranks().together([&] {
      return fit_with(context->get(), present(summaries, "the summaries")->value, nullptr, false, options);
    });
  });
}

hetra_status hetra_fit_create_given(hetra_context* context, hetra_summaries* summaries,
                                    const int64_t* subgroups, const char* options, hetra_fit** fit) {
  return created(fit, [&] {
    return present(context, "the context")->ranks().together([&] {
      return fit_with(context->get(), present(summaries, "the summaries")->value, subgroups, true, options);
    });
  });
}

hetra_status hetra_fit_from_table(hetra_context* context, const hetra_table* table, const char* options,
                                  hetra_fit** fit) {
  return created(fit, [&] {
    return present(context, "the context")->ranks().together([&] {
      const auto settings = settings_from<WithLevel<jobs::FitSettings>>(options);
      auto job = jobs::fit_table(context->get(), present(table, "the table")->input(), settings);
      const auto summaries = job.summaries;
      const diffs::Terms terms{job.global.names, summaries->terms().varying};
      return hetra_fit(std::move(job), terms, context->ranks().total(summaries->total_rows()),
                       settings.level);
    });
  });
}

const hetra_result* hetra_fit_result(const hetra_fit* fit) { return fit != nullptr ? &fit->result : nullptr; }

const char* hetra_fit_subgroup_name(const hetra_fit* fit, int64_t subgroup) {
  if (fit == nullptr || subgroup < 0 || subgroup >= std::ssize(fit->value.subgroups)) return nullptr;
  return fit->value.subgroups[subgroup].name.c_str();
}

const char* hetra_fit_domain_name(const hetra_fit* fit, int64_t domain) {
  return fit != nullptr ? text_at(fit->predictor.model().domains, domain) : nullptr;
}

hetra_view hetra_fit_centres(const hetra_fit* fit) { return view_of(fit, &hetra_fit::centres); }
hetra_view hetra_fit_centre_errors(const hetra_fit* fit) { return view_of(fit, &hetra_fit::errors); }
hetra_view hetra_fit_global(const hetra_fit* fit) { return view_of(fit, &hetra_fit::global); }

hetra_view hetra_fit_effect_covariance(const hetra_fit* fit) {
  return view_of(fit, &hetra_fit::effect_covariance);
}

double hetra_fit_noise_variance(const hetra_fit* fit) {
  return fit != nullptr ? fit->value.variances.noise : NAN;
}

double hetra_fit_log_likelihood(const hetra_fit* fit) {
  if (fit == nullptr) return NAN;
  return fit->value.is_restricted ? fit->value.reml_log_likelihood : fit->value.log_likelihood;
}

const int64_t* hetra_fit_subgroup_of(const hetra_fit* fit) {
  return fit != nullptr ? fit->value.subgroup_of.data() : nullptr;
}

hetra_view hetra_fit_probabilities(const hetra_fit* fit) {
  return fit != nullptr ? to_c(fit->value.probability) : hetra_view{};
}

hetra_view hetra_fit_domain_coefficients(const hetra_fit* fit) {
  return view_of(fit, &hetra_fit::domain_coefficients);
}

const char* hetra_fit_notes(const hetra_fit* fit) { return hetra_result_notes(hetra_fit_result(fit)); }

hetra_status hetra_fit_calibrate(hetra_fit* fit, const hetra_summaries* more) {
  return guarded([&] {
    diffs::Summaries rows = present(more, "the summaries")->value.copy();
    diffs::Predictor& predictor = present(fit, "the fit")->predictor;
    // Other terms are the predictor's to refuse.
    if (rows.terms().global == fit->terms.global && rows.terms().varying == fit->terms.varying)
      rows.set_terms(predictor.model().terms);
    predictor.calibrate(rows);
  });
}

hetra_status hetra_fit_predict(hetra_fit* fit, const char* domain, hetra_view terms, double* out) {
  return guarded([&] {
    const std::string name = present(domain, "the domain");
    const Matrix rows = host_copy(terms);
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto kept = present(fit, "the fit")->kept_terms(rows.row(i));
      const auto prediction = fit->predictor.predict(name, kept, {.offset = fit->sparse_part(rows.row(i))});
      std::ranges::copy(std::array{prediction.value, prediction.lower, prediction.upper},
                        present(out, "out") + 3 * i);
    }
  });
}

hetra_status hetra_fit_predict_table(hetra_context* context, const hetra_fit* fit, const hetra_table* table,
                                     const hetra_table* calibration, const char* options,
                                     hetra_result** result) {
  return created(result, [&] {
    present(fit, "the fit");
    return with_intervals(
        jobs::predict(present(context, "the context")->get(), {fit->design, fit->predictor.model()},
                      present(table, "the table")->input(), OptionalInput(calibration).get(),
                      settings_from<jobs::PredictSettings>(options)));
  });
}

hetra_status hetra_fit_save(const hetra_fit* fit, const char* path) {
  return guarded([&] {
    present(fit, "the fit");
    io::save_regression({fit->design, fit->predictor.model()}, present(path, "the path"));
  });
}

void hetra_fit_destroy(hetra_fit* fit) { delete fit; }
