/* The jobs on regressions. */
#include "call.h"

static SEXP fit(Call* call) {
  check(call, hetra_fit_from_table(context_of(call), table_argument(call, "table"),
                                   text_argument(call, "options"), &call->fits[0]));
  const hetra_fit* found = call->fits[0];
  const int64_t domains = hetra_fit_domains(found);
  SEXP list =
      PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"result", "names", "subgroup", "suggested", "probability",
                                                 "coefficients", "errors", "centres", "stored", ""}));
  SET_VECTOR_ELT(list, 0, r_result(hetra_fit_result(found)));
  SET_TEXTS(list, 1, hetra_fit_domain_name, found, domains);
  SET_VECTOR_ELT(list, 2, r_places(hetra_fit_subgroup_of(found), domains));
  SET_VECTOR_ELT(list, 3, r_places(hetra_fit_suggested_subgroup_of(found), domains));
  SET_VECTOR_ELT(list, 4, r_matrix(hetra_fit_probabilities(found)));
  SET_VECTOR_ELT(list, 5, r_matrix(hetra_fit_domain_coefficients(found)));
  SET_VECTOR_ELT(list, 6, r_matrix(hetra_fit_effect_errors(found)));
  SET_VECTOR_ELT(list, 7, r_matrix(hetra_fit_centres(found)));
  SET_VECTOR_ELT(list, 8, r_stored(&call->fits[0]));
  UNPROTECT(1);
  return list;
}

/* The result of a job that has ended so. */
static SEXP result_of(Call* call, hetra_status status) {
  check(call, status);
  return r_result(call->result);
}

static SEXP predict(Call* call) {
  return result_of(call,
                   hetra_fit_predict_table(context_of(call), fit_argument(call, "stored"),
                                           table_argument(call, "table"), table_argument(call, "calibration"),
                                           text_argument(call, "options"), &call->result));
}

static SEXP residuals(Call* call) {
  return result_of(
      call, hetra_fit_residuals(context_of(call), fit_argument(call, "stored"), table_argument(call, "table"),
                                NULL, text_argument(call, "options"), &call->result));
}

static SEXP simulate(Call* call) {
  return result_of(
      call, hetra_fit_simulate(context_of(call), fit_argument(call, "stored"), table_argument(call, "table"),
                               text_argument(call, "options"), &call->result));
}

static SEXP compare(Call* call) {
  return result_of(
      call, hetra_fit_compare(context_of(call), fit_argument(call, "stored"), fit_argument(call, "larger"),
                              table_argument(call, "table"), text_argument(call, "options"), &call->result));
}

static SEXP covariance(Call* call) {
  const int subgroup = Rf_asInteger(argument(call, "subgroup")) - 1;
  return result_of(call, hetra_fit_covariance(fit_argument(call, "stored"), subgroup, &call->result));
}

static SEXP contrasts(Call* call) {
  const int subgroup = Rf_asInteger(argument(call, "subgroup")) - 1;
  return result_of(call, hetra_fit_contrasts(fit_argument(call, "stored"), subgroup,
                                             view_argument(call, "weights"), &call->result));
}

static SEXP fit_each(Call* call) {
  check(call,
        hetra_fit_each_column(context_of(call), table_argument(call, "table"),
                              view_argument(call, "responses"), text_argument(call, "options"), &call->each));
  const hetra_fits* found = call->each;
  const hetra_view models = hetra_fits_models(found);
  int64_t terms = 0;
  int64_t parameters = 0;
  while (hetra_fits_term_name(found, terms) != NULL) ++terms;
  while (hetra_fits_parameter_name(found, parameters) != NULL) ++parameters;
  SEXP list = PROTECT(Rf_mkNamed(
      VECSXP, (const char*[]){"result", "models", "coefficients", "reasons", "terms", "parameters", ""}));
  SET_VECTOR_ELT(list, 0, r_result(hetra_fits_result(found)));
  SET_VECTOR_ELT(list, 1, r_matrix(models));
  SET_VECTOR_ELT(list, 2, r_matrix(hetra_fits_coefficients(found)));
  SET_TEXTS(list, 3, hetra_fits_reason, found, models.rows);
  SET_TEXTS(list, 4, hetra_fits_term_name, found, terms);
  SET_TEXTS(list, 5, hetra_fits_parameter_name, found, parameters);
  UNPROTECT(1);
  return list;
}

const Job regression_jobs[] = {
    {"fit", fit},         {"predict", predict},       {"residuals", residuals}, {"simulate", simulate},
    {"compare", compare}, {"covariance", covariance}, {"contrasts", contrasts}, {"fit_each", fit_each},
    {NULL, NULL}};
