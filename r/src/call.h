/* One call from R: its arguments, and the library's handles, which are destroyed however it ends. */
#ifndef HETRA_R_CALL_H
#define HETRA_R_CALL_H

#define R_NO_REMAP
#include <R_ext/Rdynload.h>
#include <Rinternals.h>
#include <hetra/hetra.h>

typedef struct Call {
  SEXP arguments; /* a named list */
  SEXP jump;      /* where R wanted to go when it was interrupted */
  hetra_context* context;
  hetra_table* tables[2];
  hetra_fit* fits[2];
  hetra_fits* each;
  hetra_spec* spec;
  hetra_market* market;
  hetra_matches* matches;
  hetra_result* result;
} Call;

/* call.c */
SEXP argument(const Call* call, const char* name);
const char* text_argument(const Call* call, const char* name);
/* Leaves by an R error, or by the interrupt that cancelled the call, unless the status is HETRA_OK. */
void check(const Call* call, hetra_status status);
hetra_context* context_of(Call* call);

/* values.c */
/* Of a named list of doubles, factors and texts; NULL for R's NULL. */
const hetra_table* table_argument(Call* call, const char* name);
hetra_view view_argument(const Call* call, const char* name);
SEXP r_text(const char* text);
SEXP r_matrix(hetra_view view);
/* Counted from 1; R's NULL for none. */
SEXP r_places(const int64_t* places, int64_t count);
/* A list of the JSON, the notes, their kinds, and the values. */
SEXP r_result(const hetra_result* result);

/* Sets the list's element to the texts get(handle, 0) to get(handle, count - 1). */
#define SET_TEXTS(list, place, get, handle, count)                                                  \
  do {                                                                                              \
    SEXP texts = SET_VECTOR_ELT(list, place, Rf_allocVector(STRSXP, count));                        \
    for (R_xlen_t k = 0; k < XLENGTH(texts); ++k) SET_STRING_ELT(texts, k, r_text(get(handle, k))); \
  } while (0)

/* stored.c */
void register_stored(DllInfo* library);
/* The bytes of the fit's file, which takes the fit over. */
SEXP r_stored(hetra_fit** fit);
const hetra_fit* fit_argument(Call* call, const char* name);

/* The jobs of regression.c and market.c, each of which gives an R value. */
typedef struct Job {
  const char* name;
  SEXP (*run)(Call* call);
} Job;
extern const Job regression_jobs[], market_jobs[]; /* the last has no name */

#endif
