/* hetra's C API; link hetra::c.
 *
 * A call that can fail returns a status, and hetra_message() then names the cause. It sets its result to
 * NULL, and leaves its other arguments as they were. Whatever a handle returns lives until that handle is
 * changed or destroyed. Numbering starts at 0.
 *
 * Options are the command line's, as text such as "size=20 columns='age, body mass'", or NULL for the
 * defaults. docs/how-to/link.md says which each call takes.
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
/* Each job's options as JSON: {JOB: [{"name", "type", "help", "default", "words", "required"}]}. */
HETRA_C_API const char* hetra_options(void);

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
/* Gives back the GPU memory that earlier calls have left in the context's pool. */
HETRA_C_API hetra_status hetra_context_release_gpu_memory(hetra_context* context);
/* Collective. Gives every rank the status and message of the lowest that has failed, such as in adding rows.
 */
HETRA_C_API hetra_status hetra_context_agree(hetra_context* context, hetra_status own);
HETRA_C_API void hetra_context_destroy(hetra_context* context);

/* Named columns, in files as the command line reads them or in host memory. */
typedef struct hetra_table hetra_table;

/* The files are read by each call that takes the table. Only a fit or a specification takes several. */
HETRA_C_API hetra_status hetra_table_open(const char* const* paths, int64_t count, hetra_table** table);
/* Copies the rows, in which NaN is a missing cell. */
HETRA_C_API hetra_status hetra_table_create(hetra_view rows, const char* const* columns, hetra_table** table);
/* Adds a column of text to those, with a cell for each row. An empty one is missing. */
HETRA_C_API hetra_status hetra_table_add_text(hetra_table* table, const char* column,
                                              const char* const* cells, int64_t count);
/* Adds a column of numbers that is read in place, and so must outlive the table. */
HETRA_C_API hetra_status hetra_table_add_numbers(hetra_table* table, const char* column, const double* cells,
                                                 int64_t count);
/* Adds a category whose levels are in this order. A cell is the number of a level, or negative if missing. */
HETRA_C_API hetra_status hetra_table_add_category(hetra_table* table, const char* column, const int* cells,
                                                  int64_t count, const char* const* levels,
                                                  int64_t level_count);
HETRA_C_API void hetra_table_destroy(hetra_table* table);

/* What a job reports. Destroy those that a call creates for you, and not those that a handle lends. */
typedef struct hetra_result hetra_result;

/* The command's JSON, without its lists of domains or predictions. */
HETRA_C_API const char* hetra_result_json(const hetra_result* result);
HETRA_C_API int hetra_result_converged(const hetra_result* result);
HETRA_C_API const char* hetra_result_stop_reason(const hetra_result* result);
/* What the reader should know, a line each, and for each a line such as "dropped_rows". */
HETRA_C_API const char* hetra_result_notes(const hetra_result* result);
HETRA_C_API const char* hetra_result_note_kinds(const hetra_result* result);
/* Of the calls that predict a table, which say what these are. The names are NULL for a row without one. */
HETRA_C_API hetra_view hetra_result_values(const hetra_result* result);
HETRA_C_API const char* hetra_result_label(const hetra_result* result, int64_t row);
HETRA_C_API const char* hetra_result_source(const hetra_result* result, int64_t row);
HETRA_C_API void hetra_result_destroy(hetra_result* result);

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

/* Finds the subgroups, and pools each. Collective: it first shares the summaries out among the ranks. A term
 * that is zero or a combination of others is dropped with a note. It keeps its place in the arrays below,
 * with the estimate 0 and the error NaN. */
HETRA_C_API hetra_status hetra_fit_create(hetra_context* context, hetra_summaries* summaries,
                                          const char* options, hetra_fit** fit);
/* The same for a given partition. `subgroups` has a number for each domain of the summaries. */
HETRA_C_API hetra_status hetra_fit_create_given(hetra_context* context, hetra_summaries* summaries,
                                                const int64_t* subgroups, const char* options,
                                                hetra_fit** fit);
/* The same for a table, whose columns the options or a formula choose. The ranks give one list of files, or
 * else each its own rows in memory. */
HETRA_C_API hetra_status hetra_fit_from_table(hetra_context* context, const hetra_table* table,
                                              const char* options, hetra_fit** fit);
/* Opens the model of hetra_fit_save or `hetra diffs fit -o`, with the option "level". A model holds no
 * result, notes, likelihood, probabilities or domains' coefficients, so those are then NULL, NaN or empty. */
HETRA_C_API hetra_status hetra_fit_load(const char* path, const char* options, hetra_fit** fit);
/* The same from the text of such a file. */
HETRA_C_API hetra_status hetra_fit_from_json(const char* text, const char* options, hetra_fit** fit);
/* Collective. After a fit on several ranks, each has only its share of the domains. It refuses to predict or
 * calibrate the others, and to save the fit. This brings all domains, in the order of their arrival, to every
 * rank, or else to rank 0 alone, and the other ranks then keep none. */
HETRA_C_API hetra_status hetra_fit_gather(hetra_context* context, hetra_fit* fit, int to_all_ranks);
HETRA_C_API const hetra_result* hetra_fit_result(const hetra_fit* fit);
/* The global terms come first, and then the varying ones. NULL past the last. */
HETRA_C_API const char* hetra_fit_term_name(const hetra_fit* fit, int64_t term);
/* The fitted domains that this rank has. Until a gather, they are those of the summaries. */
HETRA_C_API int64_t hetra_fit_domains(const hetra_fit* fit);
/* A subgroup that was given is named by its number or its cell. */
HETRA_C_API const char* hetra_fit_subgroup_name(const hetra_fit* fit, int64_t subgroup);
HETRA_C_API const char* hetra_fit_domain_name(const hetra_fit* fit, int64_t domain);
/* A row for each subgroup, largest first, and a column for each varying term. */
HETRA_C_API hetra_view hetra_fit_centres(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_centre_errors(const hetra_fit* fit);
/* A row for each global term: its estimate and standard error. */
HETRA_C_API hetra_view hetra_fit_global(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_effect_covariance(const hetra_fit* fit);
HETRA_C_API double hetra_fit_noise_variance(const hetra_fit* fit);
/* The REML one; for a fit by maximum likelihood, that. */
HETRA_C_API double hetra_fit_log_likelihood(const hetra_fit* fit);
/* These have an entry or a row for each of the fit's domains. */
HETRA_C_API const int64_t* hetra_fit_subgroup_of(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_probabilities(const hetra_fit* fit);
HETRA_C_API hetra_view hetra_fit_domain_coefficients(const hetra_fit* fit);
/* The standard errors of the domains' effects, given the fixed coefficients. */
HETRA_C_API hetra_view hetra_fit_effect_errors(const hetra_fit* fit);
/* NULL unless the search found subgroups that it did not adopt. */
HETRA_C_API const int64_t* hetra_fit_suggested_subgroup_of(const hetra_fit* fit);
/* Takes rows that the fit has not seen, which place a new domain or sharpen a known one's predictions. */
HETRA_C_API hetra_status hetra_fit_calibrate(hetra_fit* fit, const hetra_summaries* more);
/* For each row of terms, writes the prediction and the two ends of its 95% interval. A new domain gets the
 * population's prediction. An offset and further grouping factors count as 0 here, and need
 * hetra_fit_predict_table. */
HETRA_C_API hetra_status hetra_fit_predict(hetra_fit* fit, const char* domain, hetra_view terms, double* out);
/* The same three values for each row of a table, or NaN if it is incomplete, with its subgroup as the source.
 * An ordinal response has each category's probability after them.
 * `calibration` may be NULL. After a fit of summaries, the columns are domain, x0..., z0... and response. */
HETRA_C_API hetra_status hetra_fit_predict_table(hetra_context* context, const hetra_fit* fit,
                                                 const hetra_table* table, const hetra_table* calibration,
                                                 const char* options, hetra_result** result);
/* For each row its prediction, and its plain, Pearson and simulated residuals. `calibration` may be NULL. */
HETRA_C_API hetra_status hetra_fit_residuals(hetra_context* context, const hetra_fit* fit,
                                             const hetra_table* table, const hetra_table* calibration,
                                             const char* options, hetra_result** result);
/* For each row a drawn response in each replicate. One that is a category is the number of its level. */
HETRA_C_API hetra_status hetra_fit_simulate(hetra_context* context, const hetra_fit* fit,
                                            const hetra_table* table, const char* options,
                                            hetra_result** result);
/* The result's JSON has the marginal means and their contrasts. It needs the option "by". */
HETRA_C_API hetra_status hetra_fit_means(const hetra_fit* fit, const char* options, hetra_result** result);
/* The values are the covariance that tests take, of one subgroup's fixed coefficients. The JSON has "terms".
 */
HETRA_C_API hetra_status hetra_fit_covariance(const hetra_fit* fit, int64_t subgroup, hetra_result** result);
/* For each row of weights on those terms: the estimate, its standard error and its degrees of freedom. */
HETRA_C_API hetra_status hetra_fit_contrasts(const hetra_fit* fit, int64_t subgroup, hetra_view weights,
                                             hetra_result** result);
/* Writes the model of `hetra diffs fit -o`. */
HETRA_C_API hetra_status hetra_fit_save(const hetra_fit* fit, const char* path);
/* The result's JSON is the text of that file. */
HETRA_C_API hetra_status hetra_fit_to_json(const hetra_fit* fit, hetra_result** result);
/* The likelihood-ratio test of two nested fits: its values are the chi-square, its degrees of freedom and the
 * p value. `table` may be NULL unless the option "bootstrap" is given, which makes the call collective. */
HETRA_C_API hetra_status hetra_fit_compare(hetra_context* context, const hetra_fit* smaller,
                                           const hetra_fit* larger, const hetra_table* table,
                                           const char* options, hetra_result** result);
HETRA_C_API void hetra_fit_destroy(hetra_fit* fit);

/* One model's fits to each of many responses. */
typedef struct hetra_fits hetra_fits;

/* Collective: every rank gives all rows, fits its share of the responses, and gets all results. The option
 * "responses" chooses columns of `response_table`, or of `table` if that is NULL. */
HETRA_C_API hetra_status hetra_fit_each(hetra_context* context, const hetra_table* table,
                                        const hetra_table* response_table, const char* options,
                                        hetra_fits** fits);
/* The same for each column of a matrix, which is read in place and may be on the GPU. NaN is a blank. */
HETRA_C_API hetra_status hetra_fit_each_column(hetra_context* context, const hetra_table* table,
                                               hetra_view responses, const char* options, hetra_fits** fits);
HETRA_C_API const hetra_result* hetra_fits_result(const hetra_fits* fits);
/* A row for each response: its rows, 1 if it has converged, its log-likelihood, and then its parameters. */
HETRA_C_API hetra_view hetra_fits_models(const hetra_fits* fits);
/* For each response in turn, a row for each term: the estimate, the standard error that its test takes, the
 * degrees of freedom, the p value and the adjusted p value. */
HETRA_C_API hetra_view hetra_fits_coefficients(const hetra_fits* fits);
/* These are NULL past the last. A reason says why a response has no estimates or has not converged, and is
 * otherwise empty. */
HETRA_C_API const char* hetra_fits_response_name(const hetra_fits* fits, int64_t response);
HETRA_C_API const char* hetra_fits_reason(const hetra_fits* fits, int64_t response);
HETRA_C_API const char* hetra_fits_term_name(const hetra_fits* fits, int64_t term);
HETRA_C_API const char* hetra_fits_parameter_name(const hetra_fits* fits, int64_t parameter);
HETRA_C_API void hetra_fits_destroy(hetra_fits* fits);

/* ---- learnware: which trained models fit a table ---- */

/* A table's distribution as a few weighted points. */
typedef struct hetra_spec hetra_spec;

/* Collective. NaN is a missing cell. */
HETRA_C_API hetra_status hetra_spec_create(hetra_context* context, hetra_view rows,
                                           const char* const* columns, const char* options,
                                           hetra_spec** spec);
HETRA_C_API hetra_status hetra_spec_from_table(hetra_context* context, const hetra_table* table,
                                               const char* options, hetra_spec** spec);
/* NULL for one that was loaded. */
HETRA_C_API const hetra_result* hetra_spec_result(const hetra_spec* spec);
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

/* Writes the model of `hetra train`. */
HETRA_C_API hetra_status hetra_train(const hetra_table* table, const char* model_path, const char* options,
                                     hetra_result** result);

/* These two change a market file, and the first creates one. It needs the option "name". */
HETRA_C_API hetra_status hetra_market_store(hetra_context* context, const char* path, const hetra_spec* spec,
                                            const char* model_path, const char* options);
HETRA_C_API hetra_status hetra_market_remove(const char* path, const char* name);
/* Of the context's last hetra_market_store, with its notes; NULL if that failed. */
HETRA_C_API const hetra_result* hetra_market_store_result(const hetra_context* context);

/* Models with their specifications, in memory. */
typedef struct hetra_market hetra_market;
/* Writes a value for each row, or for a classifier the number of a class. Returns 0, or else it has failed.
 */
typedef int (*hetra_model)(const hetra_view* rows, double* out, void* user);

/* Starts with the learnwares of a market file or bundle, or with none for NULL. Those that are added stay out
 * of the file, which changes only to keep a subspace that "method=subspace" has learnt. */
HETRA_C_API hetra_status hetra_market_create(const char* path, hetra_market** market);
HETRA_C_API hetra_status hetra_market_add_file(hetra_market* market, const char* name, const hetra_spec* spec,
                                               const char* model_path);
/* A regression has no classes. */
HETRA_C_API hetra_status hetra_market_add_function(hetra_market* market, const char* name,
                                                   const hetra_spec* spec, hetra_model model, void* user,
                                                   const char* const* classes, int64_t class_count);
/* The result's JSON lists the file's learnwares. */
HETRA_C_API hetra_status hetra_market_list(const hetra_market* market, const char* options,
                                           hetra_result** result);
HETRA_C_API void hetra_market_destroy(hetra_market* market);

/* What a search found, heaviest first. */
typedef struct hetra_matches hetra_matches;

HETRA_C_API hetra_status hetra_search(hetra_context* context, const hetra_market* market,
                                      const hetra_spec* user_spec, const char* options,
                                      hetra_matches** matches);
/* If this is 0 the learnwares are only the nearest, and the reason says why. */
HETRA_C_API int hetra_matches_fit(const hetra_matches* matches);
HETRA_C_API const char* hetra_matches_reason(const hetra_matches* matches);
HETRA_C_API int64_t hetra_matches_size(const hetra_matches* matches);
HETRA_C_API const char* hetra_matches_name(const hetra_matches* matches, int64_t match);
HETRA_C_API double hetra_matches_weight(const hetra_matches* matches, int64_t match);
/* The label of a class that the last hetra_reuse gave. */
HETRA_C_API const char* hetra_matches_class(const hetra_matches* matches, int64_t number);
HETRA_C_API const hetra_result* hetra_matches_result(const hetra_matches* matches);
/* It needs a match, or a search with "force=true". */
HETRA_C_API hetra_status hetra_matches_write_bundle(const hetra_matches* matches, const char* path);
HETRA_C_API void hetra_matches_destroy(hetra_matches* matches);

/* Writes for each row its value or the number of its class, the match that is the most probable for it, and
 * whether that covers it. The last two may be NULL. A match that disagrees with the others gets the weight 0,
 * and a note in a new hetra_matches_result. One that takes its place is appended to the matches. */
HETRA_C_API hetra_status hetra_reuse(hetra_context* context, hetra_market* market, hetra_matches* matches,
                                     hetra_view rows, const char* const* columns, const char* options,
                                     double* values, int64_t* match, int* covered);
/* Summarises the table, searches and predicts, as `hetra reuse` does. `labelled` is NULL, or a few rows with
 * the column that the option "target" names. Each row has two values: a regression's prediction or else NaN,
 * and 1 if it is covered. Its label is a classifier's prediction, and its source is the learnware. The
 * options "probabilities" and "intervals" add a value for each of the JSON's "classes", or the interval's two
 * ends. */
HETRA_C_API hetra_status hetra_reuse_table(hetra_context* context, hetra_market* market,
                                           const hetra_table* table, const hetra_table* labelled,
                                           const char* options, hetra_result** result);
/* The same result from the predictor that the option "save" of that call wrote, as `hetra predict` gives it.
 */
HETRA_C_API hetra_status hetra_predict_table(hetra_context* context, const char* predictor_path,
                                             const hetra_table* table, const char* options,
                                             hetra_result** result);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-use-using, modernize-deprecated-headers) */

#endif
