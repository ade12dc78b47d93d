#include <algorithm>
#include <array>
#include <cmath>
#include <nlohmann/json.hpp>

#include "frontends/c/fit_handle.hpp"
#include "jobs/regression/fit_tables.hpp"
#include "jobs/regression/predict.hpp"
#include "support/given_subgroups.hpp"

using namespace hetra;
using namespace hetra::c;

struct hetra_summaries {
  diffs::Summaries value;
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
  result.values = Matrix(0, 3 + std::ssize(found.categories));
  for (const diffs::Prediction& row : found.rows) {
    std::vector values{row.value, row.lower, row.upper};
    values.insert(values.end(), row.probabilities.begin(), row.probabilities.end());
    values.resize(result.values.columns(), NAN);
    result.values.append_row(values);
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
      const diffs::Terms terms{jobs::terms_of(job.global), summaries->terms().varying};
      return hetra_fit(std::move(job), terms, context->ranks().total(summaries->total_rows()),
                       settings.level);
    });
  });
}

hetra_status hetra_fit_load(const char* path, const char* options, hetra_fit** fit) {
  return created(fit, [&] {
    const diffs::Level level = settings_from<WithLevel<jobs::NoSettings>>(options).level;
    return hetra_fit(io::load_regression(present(path, "the path")), level);
  });
}

hetra_status hetra_fit_from_json(const char* text, const char* options, hetra_fit** fit) {
  return created(fit, [&] {
    const diffs::Level level = settings_from<WithLevel<jobs::NoSettings>>(options).level;
    return hetra_fit(io::regression_from_bytes(present(text, "the text"), "the model"), level);
  });
}

hetra_status hetra_fit_gather(hetra_context* context, hetra_fit* fit, int to_all_ranks) {
  return guarded([&] {
    present(context, "the context")->ranks().together([&] {
      present(fit, "the fit")
          ->gather(context->get(),
                   to_all_ranks != 0 ? diffs::GatherTo::AllRanks : diffs::GatherTo::FirstRank);
    });
  });
}

const hetra_result* hetra_fit_result(const hetra_fit* fit) {
  return fit != nullptr && fit->result ? &*fit->result : nullptr;
}

int64_t hetra_fit_domains(const hetra_fit* fit) {
  return fit != nullptr && fit->value.has_effects ? std::ssize(fit->value.subgroup_of) : 0;
}

const char* hetra_fit_term_name(const hetra_fit* fit, int64_t term) {
  if (fit == nullptr) return nullptr;
  const Index global = std::ssize(fit->terms.global);
  return term < global ? text_at(fit->terms.global, term) : text_at(fit->terms.varying, term - global);
}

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
  return fit != nullptr ? jobs::identified_noise(fit->value) : NAN;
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
  return fit != nullptr ? to_c(fit->value.domain_coefficients) : hetra_view{};
}

hetra_view hetra_fit_effect_errors(const hetra_fit* fit) {
  return fit != nullptr ? to_c(fit->value.effect_errors) : hetra_view{};
}

const int64_t* hetra_fit_suggested_subgroup_of(const hetra_fit* fit) {
  return fit != nullptr && fit->value.suggested ? fit->value.suggested->subgroup_of.data() : nullptr;
}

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
      const auto prediction = present(fit, "the fit")->predict(name, rows.row(i));
      std::ranges::copy(std::array{prediction.value, prediction.lower, prediction.upper},
                        present(out, "out") + 3 * i);
    }
  });
}

hetra_status hetra_fit_predict_table(hetra_context* context, const hetra_fit* fit, const hetra_table* table,
                                     const hetra_table* calibration, const char* options,
                                     hetra_result** result) {
  return created(result, [&] {
    return with_intervals(
        jobs::predict(present(context, "the context")->get(), present(fit, "the fit")->stored(),
                      present(table, "the table")->input(), OptionalInput(calibration).get(),
                      settings_from<jobs::PredictSettings>(options)));
  });
}

hetra_status hetra_fit_save(const hetra_fit* fit, const char* path) {
  return guarded([&] { io::save_regression(present(fit, "the fit")->stored(), present(path, "the path")); });
}

hetra_status hetra_fit_to_json(const hetra_fit* fit, hetra_result** result) {
  return created(result, [&] {
    hetra_result made(jobs::Result(jobs::Json::object(), {}));
    made.value.json = io::to_bytes(present(fit, "the fit")->stored());
    return made;
  });
}

void hetra_fit_destroy(hetra_fit* fit) { delete fit; }
