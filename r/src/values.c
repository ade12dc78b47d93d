/* R's values as the library's, and back. */
#include "call.h"

/* They last until the call ends. NA is empty. */
static const char** c_texts(SEXP texts) {
  const char** all = (const char**)R_alloc(XLENGTH(texts) + 1, sizeof(char*));
  for (R_xlen_t k = 0; k < XLENGTH(texts); ++k)
    all[k] = STRING_ELT(texts, k) == NA_STRING ? "" : Rf_translateCharUTF8(STRING_ELT(texts, k));
  return all;
}

static hetra_status add_column(hetra_table* table, const char* name, SEXP cells) {
  const R_xlen_t count = XLENGTH(cells);
  if (Rf_isString(cells)) return hetra_table_add_text(table, name, c_texts(cells), count);
  if (!Rf_isFactor(cells)) return hetra_table_add_numbers(table, name, REAL_RO(cells), count);
  const int* given = INTEGER_RO(cells);
  int* codes = (int*)R_alloc(count + 1, sizeof(int));
  for (R_xlen_t i = 0; i < count; ++i) codes[i] = given[i] == NA_INTEGER ? -1 : given[i] - 1;
  SEXP levels = Rf_getAttrib(cells, R_LevelsSymbol);
  return hetra_table_add_category(table, name, codes, count, c_texts(levels), XLENGTH(levels));
}

const hetra_table* table_argument(Call* call, const char* name) {
  SEXP columns = argument(call, name);
  if (Rf_isNull(columns)) return NULL;
  hetra_table** table = &call->tables[call->tables[0] != NULL];
  if (Rf_isString(columns)) {
    check(call, hetra_table_open(c_texts(columns), XLENGTH(columns), table));
    return *table;
  }
  const hetra_view none = {.rows = Rf_asInteger(Rf_getAttrib(columns, Rf_install("rows")))};
  check(call, hetra_table_create(none, NULL, table));
  for (R_xlen_t j = 0; j < XLENGTH(columns); ++j) {
    const char* column = Rf_translateCharUTF8(STRING_ELT(Rf_getAttrib(columns, R_NamesSymbol), j));
    check(call, add_column(*table, column, VECTOR_ELT(columns, j)));
  }
  return *table;
}

hetra_view view_argument(const Call* call, const char* name) {
  SEXP matrix = argument(call, name);
  return hetra_column_major(REAL_RO(matrix), Rf_nrows(matrix), Rf_ncols(matrix));
}

SEXP r_text(const char* text) { return text != NULL ? Rf_mkCharCE(text, CE_UTF8) : NA_STRING; }

SEXP r_matrix(hetra_view view) {
  SEXP matrix = Rf_allocMatrix(REALSXP, (int)view.rows, (int)view.columns);
  double* cells = REAL(matrix);
  for (int64_t j = 0; j < view.columns; ++j) {
    for (int64_t i = 0; i < view.rows; ++i) {
      const double value = view.data[i * view.row_stride + j * view.column_stride];
      cells[j * view.rows + i] = ISNAN(value) ? NA_REAL : value;
    }
  }
  return matrix;
}

SEXP r_places(const int64_t* places, int64_t count) {
  if (places == NULL) return R_NilValue;
  SEXP all = Rf_allocVector(INTSXP, count);
  for (int64_t i = 0; i < count; ++i) INTEGER(all)[i] = (int)places[i] + 1;
  return all;
}

SEXP r_result(const hetra_result* result) {
  SEXP list = PROTECT(Rf_mkNamed(VECSXP, (const char*[]){"json", "notes", "kinds", "values", ""}));
  SET_VECTOR_ELT(list, 0, Rf_ScalarString(r_text(hetra_result_json(result))));
  SET_VECTOR_ELT(list, 1, Rf_ScalarString(r_text(hetra_result_notes(result))));
  SET_VECTOR_ELT(list, 2, Rf_ScalarString(r_text(hetra_result_note_kinds(result))));
  SET_VECTOR_ELT(list, 3, r_matrix(hetra_result_values(result)));
  UNPROTECT(1);
  return list;
}
