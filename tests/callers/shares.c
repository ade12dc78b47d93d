/* What each rank may do with a fit that they made together, against a fit of all rows on one rank. */
#include <hetra/hetra_mpi.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

enum { kDomains = 60, kRowsEach = 12, kRows = kDomains * kRowsEach };

#define EXPECT(condition) expect(condition, #condition, __LINE__)

static void expect(int holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s is false; the last message is: %s\n", line, condition, hetra_message());
  MPI_Abort(MPI_COMM_WORLD, 1);
}

static int is_refused(hetra_status status) {
  return status == HETRA_INVALID_ARGUMENT && strstr(hetra_message(), "gather") != NULL;
}

/* Of the rows that this rank of so many has. With three ranks, rank 0 has none; only the last has kind c. */
static hetra_table* table_of(int rank, int size) {
  static double rows[kRows][3];
  static const char* kinds[kRows];
  int count = 0;
  for (int i = 0; i < kRows; ++i) {
    const int domain = i / kRowsEach;
    const int has_kind_c = i % 8 == 7;
    if (size > 1 && rank != (has_kind_c || i % 5 < 2 ? size - 1 : size - 2)) continue;
    const double x = sin(i * 1.7);
    rows[count][0] = domain;
    rows[count][1] = x;
    rows[count][2] =
        (domain % 2 ? 1 : -1) * (2 + x) + has_kind_c + 0.2 * sin(i * i) + 0.1 * cos(domain * domain);
    kinds[count++] = has_kind_c ? "c" : i % 3 ? "a" : "b";
  }
  const char* const columns[] = {"site", "x", "y"};
  hetra_table* table = NULL;
  EXPECT(hetra_table_create(hetra_row_major(rows[0], count, 3), columns, &table) == HETRA_OK);
  EXPECT(hetra_table_add_text(table, "kind", kinds, count) == HETRA_OK);
  return table;
}

static hetra_fit* fit_of(hetra_context* context, const hetra_table* table) {
  hetra_fit* fit = NULL;
  EXPECT(hetra_fit_from_table(context, table, "formula='y ~ kind + x + (x | site)'", &fit) == HETRA_OK);
  return fit;
}

/* Whether it gives the whole fit's prediction. If not, it must refuse. */
static int predicts(hetra_fit* fit, hetra_fit* whole, const char* domain) {
  const double terms[] = {0, 1, 1, 0.5};
  double found[3];
  double expected[3];
  const hetra_status status = hetra_fit_predict(fit, domain, hetra_row_major(terms, 1, 4), found);
  if (is_refused(status)) return 0;
  EXPECT(status == HETRA_OK);
  EXPECT(hetra_fit_predict(whole, domain, hetra_row_major(terms, 1, 4), expected) == HETRA_OK);
  for (int k = 0; k < 3; ++k) EXPECT(fabs(found[k] - expected[k]) < 1e-5);
  return 1;
}

static int count_predicted(hetra_fit* fit, hetra_fit* whole) {
  int count = 0;
  for (int domain = 0; domain < kDomains; ++domain)
    count += predicts(fit, whole, hetra_fit_domain_name(whole, domain));
  EXPECT(count == hetra_fit_domains(fit));
  EXPECT(predicts(fit, whole, "new"));
  return count;
}

int main(int argc, char** argv) {
  int rank = 0;
  int size = 0;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  hetra_context* alone = NULL;
  hetra_context* together = NULL;
  hetra_context_create("threads=1", &alone);
  hetra_context_create("threads=1", &together);
  hetra_context_set_mpi(together, MPI_COMM_WORLD);
  hetra_table* all_rows = table_of(0, 1);
  hetra_table* own_rows = table_of(rank, size);
  hetra_fit* whole = fit_of(alone, all_rows);
  hetra_fit* fit = fit_of(together, own_rows);
  hetra_result* result = NULL;
  EXPECT(strcmp(hetra_fit_term_name(fit, 1), "kind[c]") == 0);

  int predicted = count_predicted(fit, whole);
  MPI_Allreduce(MPI_IN_PLACE, &predicted, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
  EXPECT(predicted == kDomains);
  EXPECT(is_refused(hetra_fit_save(fit, "share.json")));
  EXPECT(is_refused(hetra_fit_predict_table(together, fit, all_rows, NULL, NULL, &result)));
  EXPECT(is_refused(hetra_fit_predict_table(together, fit, all_rows, all_rows, "level=population", &result)));
  EXPECT(is_refused(hetra_fit_gather(alone, fit, 1)));

  EXPECT(hetra_fit_gather(together, fit, 0) == HETRA_OK);
  EXPECT(count_predicted(fit, whole) == (rank == 0 ? kDomains : 0));
  const hetra_status saved = hetra_fit_save(fit, "first.json");
  EXPECT(rank == 0 ? saved == HETRA_OK : is_refused(saved));

  for (int again = 0; again < 2; ++again) EXPECT(hetra_fit_gather(together, fit, 1) == HETRA_OK);
  EXPECT(count_predicted(fit, whole) == kDomains);
  EXPECT(hetra_fit_domain_coefficients(fit).rows == kDomains &&
         hetra_fit_probabilities(fit).rows == kDomains);
  EXPECT(hetra_context_agree(together, hetra_fit_save(fit, "all.json")) == HETRA_OK);
  hetra_fit_destroy(fit);
  EXPECT(hetra_fit_load("all.json", NULL, &fit) == HETRA_OK);
  /* Storing hides the rare kind's rows, which moves the intervals. So both go through a file. */
  EXPECT(hetra_context_agree(together, hetra_fit_save(whole, "whole.json")) == HETRA_OK);
  hetra_fit_destroy(whole);
  EXPECT(hetra_fit_load("whole.json", NULL, &whole) == HETRA_OK);
  EXPECT(count_predicted(fit, whole) == kDomains);
  puts("passed");

  hetra_fit_destroy(fit);
  hetra_fit_destroy(whole);
  hetra_table_destroy(own_rows);
  hetra_table_destroy(all_rows);
  hetra_context_destroy(together);
  hetra_context_destroy(alone);
  MPI_Finalize();
  return 0;
}
