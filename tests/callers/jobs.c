/* jobs JOB CONTEXT_OPTIONS OPTIONS FILE...: runs one job through the C API, and prints its JSON and then
 * each prediction's values. */
#include <hetra/hetra.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(hetra_status status) {
  if (status == HETRA_OK) return;
  fprintf(stderr, "%s\n", hetra_message());
  exit(1);
}

static hetra_table* table_at(const char* path) {
  hetra_table* table = NULL;
  if (path != NULL) check(hetra_table_open(&path, 1, &table));
  return table;
}

static hetra_spec* spec_at(const char* path) {
  hetra_spec* spec = NULL;
  check(hetra_spec_load(path, &spec));
  return spec;
}

static hetra_market* market_at(const char* path) {
  hetra_market* market = NULL;
  check(hetra_market_create(path, &market));
  return market;
}

static const hetra_result* run(hetra_context* context, const char* job, const char* options, char** files) {
  hetra_result* result = NULL;
  hetra_fit* fit = NULL;
  hetra_spec* spec = NULL;
  hetra_matches* matches = NULL;
  if (strcmp(job, "fit") == 0) {
    check(hetra_fit_from_table(context, table_at(files[0]), options, &fit));
    return hetra_fit_result(fit);
  }
  if (strcmp(job, "spec") == 0) {
    check(hetra_spec_from_table(context, table_at(files[0]), options, &spec));
    return hetra_spec_result(spec);
  }
  if (strcmp(job, "search") == 0) {
    check(hetra_search(context, market_at(files[0]), spec_at(files[1]), options, &matches));
    return hetra_matches_result(matches);
  }
  if (strcmp(job, "predict") == 0) {
    check(hetra_fit_from_table(context, table_at(files[0]), "domain=Site response=y varying=x", &fit));
    check(hetra_fit_predict_table(context, fit, table_at(files[1]), NULL, options, &result));
  } else if (strcmp(job, "test") == 0) {
    hetra_fit* larger = NULL;
    check(hetra_fit_load(files[0], NULL, &fit));
    check(hetra_fit_load(files[1], NULL, &larger));
    check(hetra_fit_compare(context, fit, larger, table_at(files[2]), options, &result));
  } else if (strcmp(job, "train") == 0) {
    check(hetra_train(table_at(files[0]), files[1], options, &result));
  } else if (strcmp(job, "reuse") == 0) {
    check(hetra_reuse_table(context, market_at(files[0]), table_at(files[1]), table_at(files[2]), options,
                            &result));
  } else if (strcmp(job, "apply") == 0) {
    check(hetra_predict_table(context, files[0], table_at(files[1]), options, &result));
  } else if (strcmp(job, "add") == 0) {
    check(hetra_market_store(context, files[0], spec_at(files[1]), files[2], options));
    check(hetra_market_list(market_at(files[0]), NULL, &result));
  } else {
    check(hetra_market_list(market_at(files[0]), options, &result));
  }
  return result;
}

static void print_rows(hetra_view values) {
  for (int64_t row = 0; row < values.rows; ++row) {
    for (int64_t j = 0; j < values.columns; ++j) printf("%.17g ", values.data[row * values.row_stride + j]);
    puts("");
  }
}

/* Without a second table, and without the option "responses", the responses are a matrix of remainders. */
static void fit_each(hetra_context* context, const char* options, char** files) {
  enum { kRows = 120, kColumns = 3 };
  double cells[kRows * kColumns];
  hetra_fits* fits = NULL;
  for (int k = 0; k < kRows * kColumns; ++k) cells[k] = (k + 1) * (k + 1) % 101;
  check(files[1] == NULL && strstr(options, "responses") == NULL
            ? hetra_fit_each_column(context, table_at(files[0]), hetra_column_major(cells, kRows, kColumns),
                                    options, &fits)
            : hetra_fit_each(context, table_at(files[0]), table_at(files[1]), options, &fits));
  puts(hetra_result_json(hetra_fits_result(fits)));
  printf("%s;%s;%s;%s\n", hetra_fits_response_name(fits, 1), hetra_fits_reason(fits, 1),
         hetra_fits_term_name(fits, 1), hetra_fits_parameter_name(fits, 1));
  print_rows(hetra_fits_models(fits));
  print_rows(hetra_fits_coefficients(fits));
  hetra_fits_destroy(fits);
}

int main(int argc, char** argv) {
  hetra_context* context = NULL;
  if (argc < 5) return 2;
  check(hetra_context_create(argv[2], &context));
  if (strcmp(argv[1], "compare") == 0) {
    double mmd2 = 0;
    check(hetra_spec_compare(context, spec_at(argv[4]), spec_at(argv[5]), argv[3], &mmd2));
    printf("{\"mmd2\": %.17g}\n", mmd2);
    return 0;
  }
  if (strcmp(argv[1], "fit_each") == 0) {
    fit_each(context, argv[3], argv + 4);
    return 0;
  }
  const hetra_result* result = run(context, argv[1], argv[3], argv + 4);
  puts(hetra_result_json(result));
  print_rows(hetra_result_values(result));
  return 0;
}
