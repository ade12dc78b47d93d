/* To R a fitted model is a raw vector, the text of its file, so saveRDS and parallel workers need nothing
 * special. While the fit itself is in memory, that text is written only if someone asks for it. */
#include <string.h>

#include "call.h"
/* It needs the types above. */
#include <R_ext/Altrep.h>

static R_altrep_class_t stored_class;

static hetra_fit* fit_in(SEXP stored) { return R_ExternalPtrAddr(R_altrep_data1(stored)); }

static void destroy_fit(SEXP pointer) { hetra_fit_destroy(R_ExternalPtrAddr(pointer)); }
static void destroy_result(void* result) { hetra_result_destroy(result); }

/* With the zero that ends it. */
static SEXP raw_text(void* result) {
  const char* text = hetra_result_json(result);
  SEXP bytes = Rf_allocVector(RAWSXP, (R_xlen_t)strlen(text) + 1);
  memcpy(RAW(bytes), text, XLENGTH(bytes));
  return bytes;
}

static SEXP bytes_of(SEXP stored) {
  if (Rf_isNull(R_altrep_data2(stored))) {
    hetra_result* result = NULL;
    if (hetra_fit_to_json(fit_in(stored), &result) != HETRA_OK) Rf_error("%s", hetra_message());
    R_set_altrep_data2(stored, R_ExecWithCleanup(raw_text, result, destroy_result, result));
  }
  return R_altrep_data2(stored);
}

static R_xlen_t length_of(SEXP stored) { return XLENGTH(bytes_of(stored)); }

static void* data_of(SEXP stored, Rboolean is_written) {
  (void)is_written;
  return RAW(bytes_of(stored));
}

void register_stored(DllInfo* library) {
  stored_class = R_make_altraw_class("stored_model", "hetra", library);
  R_set_altrep_Length_method(stored_class, length_of);
  R_set_altvec_Dataptr_method(stored_class, data_of);
}

SEXP r_stored(hetra_fit** fit) {
  SEXP pointer = PROTECT(R_MakeExternalPtr(NULL, R_NilValue, R_NilValue));
  R_RegisterCFinalizer(pointer, destroy_fit);
  R_SetExternalPtrAddr(pointer, *fit);
  *fit = NULL;
  SEXP stored = R_new_altrep(stored_class, pointer, R_NilValue);
  UNPROTECT(1);
  return stored;
}

const hetra_fit* fit_argument(Call* call, const char* name) {
  SEXP stored = argument(call, name);
  if (R_altrep_inherits(stored, stored_class)) return fit_in(stored);
  if (TYPEOF(stored) != RAWSXP || XLENGTH(stored) == 0 || RAW(stored)[XLENGTH(stored) - 1] != 0)
    Rf_errorcall(R_NilValue, "the fit has lost its model");
  hetra_fit** fit = &call->fits[call->fits[0] != NULL];
  check(call, hetra_fit_from_json((const char*)RAW(stored), NULL, fit));
  return *fit;
}
