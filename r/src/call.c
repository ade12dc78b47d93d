/* The package's two entry points, with errors and interrupts. */
#include "call.h"

#include <setjmp.h>
#include <string.h>

SEXP argument(const Call* call, const char* name) {
  SEXP names = Rf_getAttrib(call->arguments, R_NamesSymbol);
  for (R_xlen_t k = 0; k < XLENGTH(names); ++k) {
    if (strcmp(CHAR(STRING_ELT(names, k)), name) == 0) return VECTOR_ELT(call->arguments, k);
  }
  return R_NilValue;
}

const char* text_argument(const Call* call, const char* name) {
  SEXP value = argument(call, name);
  if (!Rf_isString(value) || XLENGTH(value) != 1 || STRING_ELT(value, 0) == NA_STRING)
    Rf_errorcall(R_NilValue, "the %s must be one text", name);
  return Rf_translateCharUTF8(STRING_ELT(value, 0));
}

void check(const Call* call, hetra_status status) {
  if (status == HETRA_OK) return;
  if (status == HETRA_CANCELLED) R_ContinueUnwind(call->jump);
  SEXP message = PROTECT(Rf_ScalarString(r_text(hetra_message())));
  Rf_eval(PROTECT(Rf_lang2(argument(call, "fail"), message)), R_BaseEnv);
  UNPROTECT(2);
}

static SEXP look_for_interrupt(void* nothing) {
  (void)nothing;
  R_CheckUserInterrupt();
  return R_NilValue;
}

static void come_back(void* place, Rboolean is_jumping) {
  if (is_jumping) longjmp(*(jmp_buf*)place, 1);
}

/* R would jump over the library's frames. So its jump waits until the library has wound up and returned. */
static int goes_on(const char* stage, double fraction, void* call) {
  (void)stage;
  (void)fraction;
  jmp_buf place;
  if (setjmp(place)) return 0;
  R_UnwindProtect(look_for_interrupt, NULL, come_back, &place, ((Call*)call)->jump);
  return 1;
}

hetra_context* context_of(Call* call) {
  if (call->context != NULL) return call->context;
  check(call, hetra_context_create(text_argument(call, "hardware"), &call->context));
  check(call, hetra_context_set_progress(call->context, goes_on, call));
  return call->context;
}

static const Job* job_among(const Job* jobs, const char* name) {
  while (jobs->name != NULL && strcmp(jobs->name, name) != 0) ++jobs;
  return jobs->name != NULL ? jobs : NULL;
}

static SEXP run_job(void* data) {
  Call* call = data;
  const char* name = text_argument(call, "job");
  const Job* job = job_among(regression_jobs, name);
  if (job == NULL) job = job_among(market_jobs, name);
  if (job == NULL) Rf_error("there is no job '%s'", name);
  SEXP found = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"value", "fallback", ""}));
  SET_VECTOR_ELT(found, 0, job->run(call));
  SET_VECTOR_ELT(found, 1, Rf_ScalarString(r_text(hetra_context_fallback(call->context))));
  UNPROTECT(1);
  return found;
}

static void destroy_handles(void* data) {
  const Call* call = data;
  hetra_result_destroy(call->result);
  hetra_matches_destroy(call->matches);
  hetra_market_destroy(call->market);
  hetra_spec_destroy(call->spec);
  hetra_fits_destroy(call->each);
  for (int k = 0; k < 2; ++k) {
    hetra_fit_destroy(call->fits[k]);
    hetra_table_destroy(call->tables[k]);
  }
  hetra_context_destroy(call->context);
}

static SEXP run(SEXP arguments) {
  Call call = {.arguments = arguments, .jump = PROTECT(R_MakeUnwindCont())};
  SEXP found = R_ExecWithCleanup(run_job, &call, destroy_handles, &call);
  UNPROTECT(1);
  return found;
}

static SEXP catalogue(void) { return Rf_ScalarString(r_text(hetra_options())); }

void R_init_hetra(DllInfo* library) {
  static const R_CallMethodDef entries[] = {{"hetra_run", (DL_FUNC)(void (*)(void))run, 1},
                                            {"hetra_catalogue", (DL_FUNC)(void (*)(void))catalogue, 0},
                                            {NULL, NULL, 0}};
  R_registerRoutines(library, NULL, entries, NULL, NULL);
  R_useDynamicSymbols(library, FALSE);
  register_stored(library);
}
