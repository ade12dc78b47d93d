// What a fit says beyond its estimates: residuals, drawn responses, means and contrasts.
#include <array>
#include <nlohmann/json.hpp>

#include "frontends/c/fit_handle.hpp"
#include "jobs/regression/checking.hpp"
#include "jobs/regression/means.hpp"

using namespace hetra;
using namespace hetra::c;

namespace {

hetra_result with_columns(const jobs::Checked& found) {
  hetra_result result(found.result());
  result.values = Matrix(std::ssize(found.columns[0].values), std::ssize(found.columns));
  for (Index i = 0; i < result.values.rows(); ++i) {
    for (Index j = 0; j < result.values.columns(); ++j) result.values(i, j) = found.columns[j].values[i];
  }
  return result;
}

const diffs::FixedEffects& effects_of(const hetra_fit* fit, Index subgroup) {
  const auto& subgroups = present(fit, "the fit")->predictor.model().subgroups;
  if (subgroup < 0 || subgroup >= std::ssize(subgroups))
    throw InvalidArgument("the fit has no such subgroup");
  if (subgroups[subgroup].effects.terms.empty())
    throw InvalidArgument("the model was stored by a version that kept too little for tests; fit it again");
  return subgroups[subgroup].effects;
}

}  // namespace

hetra_status hetra_fit_residuals(hetra_context* context, const hetra_fit* fit, const hetra_table* table,
                                 const hetra_table* calibration, const char* options, hetra_result** result) {
  return created(result, [&] {
    return with_columns(
        jobs::residuals(present(context, "the context")->get(), present(fit, "the fit")->stored(),
                        present(table, "the table")->input(), OptionalInput(calibration).get(),
                        settings_from<jobs::ResidualSettings>(options)));
  });
}

hetra_status hetra_fit_simulate(hetra_context* context, const hetra_fit* fit, const hetra_table* table,
                                const char* options, hetra_result** result) {
  return created(result, [&] {
    return with_columns(jobs::simulate(
        present(context, "the context")->get(), present(fit, "the fit")->stored(),
        present(table, "the table")->input(), settings_from<jobs::ReplicateSettings>(options)));
  });
}

hetra_status hetra_fit_means(const hetra_fit* fit, const char* options, hetra_result** result) {
  return created(result, [&] {
    const jobs::Means means(present(fit, "the fit")->stored(), settings_from<jobs::MeansSettings>(options));
    return hetra_result(jobs::Result(means.json(), means.notes()));
  });
}

hetra_status hetra_fit_covariance(const hetra_fit* fit, int64_t subgroup, hetra_result** result) {
  return created(result, [&] {
    diffs::FixedEffects effects = effects_of(fit, subgroup);
    if (effects.adjusted.rows() > 0) effects.covariance = effects.adjusted;
    hetra_result made(jobs::Result({{"terms", effects.terms}}, {}));
    made.values = effects.raw_covariance();
    return made;
  });
}

hetra_status hetra_fit_contrasts(const hetra_fit* fit, int64_t subgroup, hetra_view weights,
                                 hetra_result** result) {
  return created(result, [&] {
    const diffs::FixedEffects& effects = effects_of(fit, subgroup);
    const Matrix rows = host_copy(weights);
    hetra_result made(jobs::Result(jobs::Json::object(), {}));
    made.values = Matrix(0, 3);
    for (Index i = 0; i < rows.rows(); ++i) {
      const diffs::Coefficient found = effects.contrast(rows.row(i));
      made.values.append_row(std::array{found.estimate, found.adjusted_error(), found.degrees_of_freedom});
    }
    return made;
  });
}
