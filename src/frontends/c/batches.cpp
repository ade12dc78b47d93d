#include <array>
#include <nlohmann/json.hpp>

#include "frontends/c/fit_handle.hpp"
#include "jobs/regression/comparison.hpp"
#include "jobs/regression/fit_each.hpp"

using namespace hetra;
using namespace hetra::c;

struct hetra_fits {
  explicit hetra_fits(jobs::FittedEach job)
      : value(std::move(job)),
        result(value.result()),
        models(0, 3 + value.fits.values.columns()),
        coefficients(0, 5) {
    const diffs::ResponseFits& fits = value.fits;
    for (const diffs::ResponseFit& own : fits.models) {
      std::vector row{static_cast<double>(own.rows), own.converged ? 1.0 : 0.0, own.log_likelihood};
      std::ranges::copy(fits.values.row(models.rows()), std::back_inserter(row));
      models.append_row(row);
    }
    for (const diffs::Coefficient& own : fits.coefficients) {
      const Index k = coefficients.rows();
      coefficients.append_row(std::array{own.estimate, own.adjusted_error(), own.degrees_of_freedom,
                                         fits.p_values[k], fits.adjusted_p_values[k]});
    }
  }

  jobs::FittedEach value;
  hetra_result result;
  Matrix models, coefficients;
};

hetra_status hetra_fit_each(hetra_context* context, const hetra_table* table,
                            const hetra_table* response_table, const char* options, hetra_fits** fits) {
  return created(fits, [&] {
    return present(context, "the context")->ranks().together([&] {
      return hetra_fits(jobs::fit_each(context->get(), present(table, "the table")->input(),
                                       OptionalInput(response_table).get(),
                                       settings_from<jobs::EachSettings>(options)));
    });
  });
}

hetra_status hetra_fit_each_column(hetra_context* context, const hetra_table* table, hetra_view responses,
                                   const char* options, hetra_fits** fits) {
  return created(fits, [&] {
    return present(context, "the context")->ranks().together([&] {
      present(responses.data, "the responses");
      return hetra_fits(jobs::fit_each(context->get(), present(table, "the table")->input(), {},
                                       diffs::Responses::of(from_c(responses)),
                                       settings_from<jobs::EachSettings>(options)));
    });
  });
}

const hetra_result* hetra_fits_result(const hetra_fits* fits) {
  return fits != nullptr ? &fits->result : nullptr;
}

hetra_view hetra_fits_models(const hetra_fits* fits) {
  return fits != nullptr ? to_c(fits->models) : hetra_view{};
}

hetra_view hetra_fits_coefficients(const hetra_fits* fits) {
  return fits != nullptr ? to_c(fits->coefficients) : hetra_view{};
}

const char* hetra_fits_response_name(const hetra_fits* fits, int64_t response) {
  return fits != nullptr ? text_at(fits->value.responses, response) : nullptr;
}

const char* hetra_fits_reason(const hetra_fits* fits, int64_t response) {
  return hetra_fits_response_name(fits, response) != nullptr
             ? fits->value.fits.models[response].reason.c_str()
             : nullptr;
}

const char* hetra_fits_term_name(const hetra_fits* fits, int64_t term) {
  return fits != nullptr ? text_at(fits->value.fits.terms, term) : nullptr;
}

const char* hetra_fits_parameter_name(const hetra_fits* fits, int64_t parameter) {
  const bool is_there = fits != nullptr && parameter >= 0 && parameter < fits->value.fits.values.columns();
  return is_there ? fits->value.fits.parameters[parameter].name.c_str() : nullptr;
}

void hetra_fits_destroy(hetra_fits* fits) { delete fits; }

hetra_status hetra_fit_compare(hetra_context* context, const hetra_fit* smaller, const hetra_fit* larger,
                               const hetra_table* table, const char* options, hetra_result** result) {
  return created(result, [&] {
    const jobs::ModelComparison found(present(context, "the context")->get(),
                                      present(smaller, "the smaller fit")->stored(),
                                      present(larger, "the larger fit")->stored(), OptionalInput(table).get(),
                                      settings_from<jobs::ComparisonSettings>(options));
    const jobs::Json object = found.json();
    hetra_result made(jobs::Result(object, {}));
    made.values = Matrix(0, 3);
    made.values.append_row(std::array<double, 3>{object["chi_square"], object["df"], object["p_value"]});
    return made;
  });
}
