/* Finds which of 20 sensors share a calibration, and then which of two models suits their readings. */
#include <hetra/hetra.h>
#include <stdio.h>
#include <stdlib.h>

enum { SENSORS = 20, ROWS = 1000 };

static void check(hetra_status status) {
  if (status == HETRA_OK) return;
  fprintf(stderr, "%s\n", hetra_message());
  exit(1);
}

static double uniform(void) { return rand() / (double)RAND_MAX; }

static int to_kelvin(const hetra_view* rows, double* out, void* user) {
  for (int64_t i = 0; i < rows->rows; ++i) out[i] = rows->data[i * rows->row_stride] + *(double*)user;
  return 0;
}

int main(void) {
  hetra_context* context;
  check(hetra_context_create("threads=2", &context));

  /* A row is [1, temperature, reading]. Odd sensors have twice the gain. */
  static double rows[ROWS][3];
  static double kelvins[ROWS];
  static int64_t sensor[ROWS];
  for (int i = 0; i < ROWS; ++i) {
    sensor[i] = i % SENSORS;
    rows[i][0] = 1;
    rows[i][1] = 30 * uniform();
    rows[i][2] = (1 + i % 2) * rows[i][1] + uniform();
    kelvins[i] = 273.15 + 30 * uniform();
  }
  hetra_summaries* summaries;
  hetra_fit* fit;
  check(hetra_summaries_create(0, 2, &summaries));
  check(hetra_summaries_add(context, summaries, hetra_row_major(&rows[0][0], ROWS, 3), sensor));
  check(hetra_fit_create(context, summaries, NULL, &fit));
  const hetra_view centres = hetra_fit_centres(fit);
  for (int s = 0; s < centres.rows; ++s) printf("gain %.1f\n", centres.data[s * centres.row_stride + 1]);

  const char* columns[] = {"temperature"};
  const hetra_view temperatures = {&rows[0][1], ROWS, 1, 3, 1, 0};
  double offsets[] = {273.15, 0};
  hetra_spec *celsius, *kelvin;
  hetra_market* market;
  hetra_matches* matches;
  check(hetra_spec_create(context, temperatures, columns, "size=10", &celsius));
  check(hetra_spec_create(context, hetra_row_major(kelvins, ROWS, 1), columns, "size=10", &kelvin));
  check(hetra_market_create(NULL, &market));
  check(hetra_market_add_function(market, "celsius", celsius, to_kelvin, &offsets[0], NULL, 0));
  check(hetra_market_add_function(market, "kelvin", kelvin, to_kelvin, &offsets[1], NULL, 0));
  check(hetra_search(context, market, celsius, NULL, &matches));
  check(hetra_reuse(context, market, matches, temperatures, columns, NULL, kelvins, NULL, NULL));
  printf("%s adds %.2f\n", hetra_matches_name(matches, 0), kelvins[0] - rows[0][1]);

  hetra_matches_destroy(matches);
  hetra_market_destroy(market);
  hetra_spec_destroy(kelvin);
  hetra_spec_destroy(celsius);
  hetra_fit_destroy(fit);
  hetra_summaries_destroy(summaries);
  hetra_context_destroy(context);
  return 0;
}
