#include <algorithm>
#include <array>
#include <cmath>

#include "c_api/support.hpp"
#include "jobs/fit.hpp"
#include "jobs/words.hpp"

using namespace hetra;
using namespace hetra::c;

struct hetra_summaries {
  diffs::Summaries value;
};

struct hetra_fit {
  diffs::Fit value;
  diffs::Predictor predictor;
  Matrix centres, errors, global{0, 2};
  std::string notes;

  hetra_fit(const diffs::Summaries& summaries, diffs::Fit fit, diffs::Level level)
      : value(std::move(fit)),
        predictor(diffs::make_model(summaries, value), level),
        centres(std::ssize(value.subgroups), std::ssize(summaries.terms().varying)),
        errors(centres) {
    for (Index s = 0; s < centres.rows(); ++s) {
      for (Index k = 0; k < centres.columns(); ++k) {
        centres(s, k) = value.subgroups[s].coefficients[k].estimate;
        errors(s, k) = value.subgroups[s].coefficients[k].std_error;
      }
    }
    for (const auto& term : value.global) global.append_row(std::vector{term.estimate, term.std_error});
    for (const std::string& note : value.notes) notes.append(note).append("\n");
    value.probability.resize(value.subgroup_of.size(), 1);
  }
};

namespace {

std::vector<std::string> numbered(const char* prefix, Index count) {
  if (count < 0 || count > 10'000)
    throw InvalidArgument("there must be between 0 and 10,000 terms of each kind");
  std::vector<std::string> names(count, prefix);
  for (Index k = 0; k < count; ++k) names[k] += std::to_string(k);
  return names;
}

hetra_fit fit_with(const Context& context, diffs::Summaries& summaries, jobs::OptionText text) {
  jobs::FitSettings settings;
  diffs::Level level = diffs::Level::Domain;
  settings.read(text);
  text.read("level", level, words::kLevels);
  text.finish();
  summaries.share_out(context);
  return {summaries, settings.search(context, summaries), level};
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
      return fit_with(context->get(), present(summaries, "the summaries")->value, jobs::OptionText(options));
    });
  });
}

hetra_view hetra_fit_centres(const hetra_fit* fit) { return view_of(fit, &hetra_fit::centres); }
hetra_view hetra_fit_centre_errors(const hetra_fit* fit) { return view_of(fit, &hetra_fit::errors); }
hetra_view hetra_fit_global(const hetra_fit* fit) { return view_of(fit, &hetra_fit::global); }

hetra_view hetra_fit_effect_covariance(const hetra_fit* fit) {
  return fit != nullptr ? to_c(fit->value.variances.effect_covariance) : hetra_view{};
}

double hetra_fit_noise_variance(const hetra_fit* fit) {
  return fit != nullptr ? fit->value.variances.noise : NAN;
}

double hetra_fit_log_likelihood(const hetra_fit* fit) {
  return fit != nullptr ? fit->value.reml_log_likelihood : NAN;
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

const char* hetra_fit_notes(const hetra_fit* fit) { return fit != nullptr ? fit->notes.c_str() : nullptr; }

hetra_status hetra_fit_calibrate(hetra_fit* fit, const hetra_summaries* more) {
  return guarded(
      [&] { present(fit, "the fit")->predictor.calibrate(present(more, "the summaries")->value); });
}

hetra_status hetra_fit_predict(hetra_fit* fit, const char* domain, hetra_view terms, double* out) {
  return guarded([&] {
    const std::string name = present(domain, "the domain");
    const Matrix rows = host_copy(terms);
    for (Index i = 0; i < rows.rows(); ++i) {
      const auto prediction = present(fit, "the fit")->predictor.predict(name, rows.row(i));
      std::ranges::copy(std::array{prediction.value, prediction.lower, prediction.upper},
                        present(out, "out") + 3 * i);
    }
  });
}

void hetra_fit_destroy(hetra_fit* fit) { delete fit; }
