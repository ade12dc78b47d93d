/* hetra's C API; link hetra::c. docs/api.md lists the options.
 *
 * A call that can fail returns a status, and hetra_message() then names the cause. It sets its result to
 * NULL, and leaves its other arguments as they were. Options are text such as "size=20 seed=1", or NULL for
 * the defaults. Whatever a handle returns lives until that handle is changed or destroyed. Numbering starts
 * at 0.
 */
#ifndef HETRA_H
#define HETRA_H

/* NOLINTBEGIN(modernize-use-using, modernize-deprecated-headers): this is C */
#include <stdint.h>

#define HETRA_C_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

typedef enum hetra_status {
  HETRA_OK = 0,
  HETRA_INVALID_ARGUMENT = 1, /* the call itself is wrong */
  HETRA_DATA_ERROR = 2,       /* the data or a file cannot be used */
  HETRA_DEVICE_ERROR = 3,
  HETRA_CANCELLED = 4,
  HETRA_OUT_OF_MEMORY = 5,
  HETRA_INTERNAL_ERROR = 6
} hetra_status;

/* Of this thread's last failure. */
HETRA_C_API const char* hetra_message(void);
HETRA_C_API const char* hetra_version(void);

/* Entry (i, j) is data[i * row_stride + j * column_stride]. */
typedef struct hetra_view {
  const double* data;
  int64_t rows, columns, row_stride, column_stride;
  int on_device; /* whether `data` points into the GPU's memory */
} hetra_view;

HETRA_C_API hetra_view hetra_row_major(const double* data, int64_t rows, int64_t columns);
HETRA_C_API hetra_view hetra_column_major(const double* data, int64_t rows, int64_t columns);

/* The hardware that calls run on. Use one from one thread at a time. hetra/hetra_mpi.h gives it ranks. */
typedef struct hetra_context hetra_context;
/* Returns 0 to cancel. */
typedef int (*hetra_progress)(const char* stage, double fraction, void* user);

HETRA_C_API hetra_status hetra_context_create(const char* options, hetra_context** context);
/* Takes a cudaStream_t. */
HETRA_C_API hetra_status hetra_context_set_stream(hetra_context* context, void* stream);
HETRA_C_API hetra_status hetra_context_set_progress(hetra_context* context, hetra_progress progress,
                                                    void* user);
/* Why "device=auto" has left a GPU that failed, and gone on with the CPU; empty if it has not. */
HETRA_C_API const char* hetra_context_fallback(const hetra_context* context);
/* Collective. Gives every rank the status and message of the lowest that has failed, such as in adding rows.
 */
HETRA_C_API hetra_status hetra_context_agree(hetra_context* context, hetra_status own);
HETRA_C_API void hetra_context_destroy(hetra_context* context);

/* ---- diffs: which domains share a regression ---- */

/* Sums over each domain's rows. The rows are not kept. */
typedef struct hetra_summaries hetra_summaries;

HETRA_C_API hetra_status hetra_summaries_create(int64_t global_terms, int64_t varying_terms,
                                                hetra_summaries** summaries);
/* A row has the global terms, the varying terms and the response. `domains` has an entry for each row, on the
 * host. A domain's number stands for the name that spells it. */
HETRA_C_API hetra_status hetra_summaries_add(hetra_context* context, hetra_summaries* summaries,
                                             hetra_view rows, const int64_t* domains);
HETRA_C_API hetra_status hetra_summaries_add_named(hetra_context* context, hetra_summaries* summaries,
                                                   hetra_view rows, const char* const* domains);
/* Domains are numbered as they first appear. After a fit on several ranks, each has only its share. */
HETRA_C_API int64_t hetra_summaries_domains(const hetra_summaries* summaries);
HETRA_C_API const char* hetra_summaries_name(const hetra_summaries* summaries, int64_t domain);
HETRA_C_API void hetra_summaries_destroy(hetra_summaries* summaries);

typedef struct hetra_fit hetra_fit;

/* Finds the subgroups, and pools each. Collective: it first shares the summaries out among the ranks. */
HETRA_C_API hetra_status hetra_fit_create(hetra_context* context, hetra_summaries* summaries,
                                          const char* options, hetra_fit** fit);
/* A row for each subgroup, largest first, and a column for each varying term. */
HETRA_C_API hetra_view hetra_fit_centres(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_centre_errors(const hetra_fit* fit);
/* A row for each global term: its estimate and standard error. */
HETRA_C_API hetra_view hetra_fit_global(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_effect_covariance(const hetra_fit* fit);
HETRA_C_API double hetra_fit_noise_variance(const hetra_fit* fit);
HETRA_C_API double hetra_fit_log_likelihood(const hetra_fit* fit);
/* These three have an entry or a row for each domain of the summaries. */
HETRA_C_API const int64_t* hetra_fit_subgroup_of(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_probabilities(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_domain_coefficients(const hetra_fit* fit);
/* What the reader should know, a line each. */
HETRA_C_API const char* hetra_fit_notes(const hetra_fit* fit);
/* Takes rows that the fit has not seen, which place a new domain or sharpen a known one's predictions. */
HETRA_C_API hetra_status hetra_fit_calibrate(hetra_fit* fit, const hetra_summaries* more);
/* For each row of terms, writes the prediction and the two ends of its 95% interval. A domain that the fit
 * does not have on this rank gets the population's prediction. */
HETRA_C_API hetra_status hetra_fit_predict(hetra_fit* fit, const char* domain, hetra_view terms, double* out);
HETRA_C_API void hetra_fit_destroy(hetra_fit* fit);

/* ---- learnware: which trained models fit a table ---- */

/* A table's distribution as a few weighted points. */
typedef struct hetra_spec hetra_spec;

/* Collective. NaN is a missing cell. */
HETRA_C_API hetra_status hetra_spec_create(hetra_context* context, hetra_view rows,
                                           const char* const* columns, const char* options,
                                           hetra_spec** spec);
HETRA_C_API hetra_status hetra_spec_load(const char* path, hetra_spec** spec);
HETRA_C_API hetra_status hetra_spec_save(const hetra_spec* spec, const char* path);
HETRA_C_API hetra_view hetra_spec_points(const hetra_spec* spec);
HETRA_C_API hetra_view hetra_spec_weights(const hetra_spec* spec);
HETRA_C_API double hetra_spec_gamma(const hetra_spec* spec);
/* The squared distance from its table; NaN for one that was loaded. */
HETRA_C_API double hetra_spec_mmd2(const hetra_spec* spec);
HETRA_C_API hetra_status hetra_spec_compare(hetra_context* context, const hetra_spec* first,
                                            const hetra_spec* second, const char* options, double* mmd2);
HETRA_C_API void hetra_spec_destroy(hetra_spec* spec);

/* Models with their specifications, in memory. */
typedef struct hetra_market hetra_market;
/* Writes a value for each row, or for a classifier the number of a class. Returns 0, or else it has failed.
 */
typedef int (*hetra_model)(const hetra_view* rows, double* out, void* user);

/* Starts with the learnwares of a market file or bundle, which is never changed, or with none for NULL. */
HETRA_C_API hetra_status hetra_market_create(const char* path, hetra_market** market);
HETRA_C_API hetra_status hetra_market_add_file(hetra_market* market, const char* name, const hetra_spec* spec,
                                               const char* model_path);
/* A regression has no classes. */
HETRA_C_API hetra_status hetra_market_add_function(hetra_market* market, const char* name,
                                                   const hetra_spec* spec, hetra_model model, void* user,
                                                   const char* const* classes, int64_t class_count);
HETRA_C_API void hetra_market_destroy(hetra_market* market);

/* What a search found, heaviest first. */
typedef struct hetra_matches hetra_matches;

HETRA_C_API hetra_status hetra_search(hetra_context* context, const hetra_market* market,
                                      const hetra_spec* need, const char* options, hetra_matches** matches);
/* If this is 0 the learnwares are only the nearest, and the reason says why. */
HETRA_C_API int hetra_matches_fit(const hetra_matches* matches);
HETRA_C_API const char* hetra_matches_reason(const hetra_matches* matches);
HETRA_C_API int64_t hetra_matches_size(const hetra_matches* matches);
HETRA_C_API const char* hetra_matches_name(const hetra_matches* matches, int64_t match);
HETRA_C_API double hetra_matches_weight(const hetra_matches* matches, int64_t match);
/* The label of a class that the last hetra_reuse gave. */
HETRA_C_API const char* hetra_matches_class(const hetra_matches* matches, int64_t number);
HETRA_C_API void hetra_matches_destroy(hetra_matches* matches);

/* Writes for each row its value or the number of its class, the match that is the most probable for it, and
 * whether that covers it. The last two may be NULL. */
HETRA_C_API hetra_status hetra_reuse(hetra_context* context, hetra_market* market, hetra_matches* matches,
                                     hetra_view rows, const char* const* columns, const char* options,
                                     double* values, int64_t* match, int* covered);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, modernize-deprecated-headers) */

#endif
