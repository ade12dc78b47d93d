! The functions of hetra/hetra.h as Fortran sees them, with "c_" for "hetra_". Programs use the module hetra.
module hetra_c
  use, intrinsic :: iso_c_binding
  implicit none

  type, bind(c) :: hetra_view
    type(c_ptr) :: data = c_null_ptr
    integer(c_int64_t) :: rows = 0, columns = 0, row_stride = 0, column_stride = 0
    integer(c_int) :: on_device = 0
  end type

  interface
    type(c_ptr) function c_message() bind(c, name="hetra_message")
      import
    end function
    type(c_ptr) function c_version() bind(c, name="hetra_version")
      import
    end function
    integer(c_int) function c_context_create(options, context) bind(c, name="hetra_context_create")
      import
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: context
    end function
    integer(c_int) function c_context_set_stream(context, stream) bind(c, name="hetra_context_set_stream")
      import
      type(c_ptr), value :: context, stream
    end function
    integer(c_int) function c_context_agree(context, own) bind(c, name="hetra_context_agree")
      import
      type(c_ptr), value :: context
      integer(c_int), value :: own
    end function
    integer(c_int) function c_context_release_gpu_memory(context) bind(c, name="hetra_context_release_gpu_memory")
      import
      type(c_ptr), value :: context
    end function
    type(c_ptr) function c_context_fallback(context) bind(c, name="hetra_context_fallback")
      import
      type(c_ptr), value :: context
    end function
    subroutine c_context_destroy(context) bind(c, name="hetra_context_destroy")
      import
      type(c_ptr), value :: context
    end subroutine
    integer(c_int) function c_summaries_create(global_terms, varying_terms, summaries) &
        bind(c, name="hetra_summaries_create")
      import
      integer(c_int64_t), value :: global_terms, varying_terms
      type(c_ptr), intent(out) :: summaries
    end function
    integer(c_int) function c_summaries_add(context, summaries, rows, domains) bind(c, name="hetra_summaries_add")
      import
      type(c_ptr), value :: context, summaries
      type(hetra_view), value :: rows
      integer(c_int64_t), intent(in) :: domains(*)
    end function
    integer(c_int) function c_summaries_add_named(context, summaries, rows, domains) &
        bind(c, name="hetra_summaries_add_named")
      import
      type(c_ptr), value :: context, summaries
      type(hetra_view), value :: rows
      type(c_ptr), intent(in) :: domains(*)
    end function
    integer(c_int64_t) function c_summaries_domains(summaries) bind(c, name="hetra_summaries_domains")
      import
      type(c_ptr), value :: summaries
    end function
    type(c_ptr) function c_summaries_name(summaries, domain) bind(c, name="hetra_summaries_name")
      import
      type(c_ptr), value :: summaries
      integer(c_int64_t), value :: domain
    end function
    subroutine c_summaries_destroy(summaries) bind(c, name="hetra_summaries_destroy")
      import
      type(c_ptr), value :: summaries
    end subroutine
    integer(c_int) function c_fit_create(context, summaries, options, fit) bind(c, name="hetra_fit_create")
      import
      type(c_ptr), value :: context, summaries
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: fit
    end function
    type(hetra_view) function c_fit_centres(fit) bind(c, name="hetra_fit_centres")
      import
      type(c_ptr), value :: fit
    end function
    type(hetra_view) function c_fit_centre_errors(fit) bind(c, name="hetra_fit_centre_errors")
      import
      type(c_ptr), value :: fit
    end function
    type(hetra_view) function c_fit_global(fit) bind(c, name="hetra_fit_global")
      import
      type(c_ptr), value :: fit
    end function
    type(hetra_view) function c_fit_effect_covariance(fit) bind(c, name="hetra_fit_effect_covariance")
      import
      type(c_ptr), value :: fit
    end function
    real(c_double) function c_fit_noise_variance(fit) bind(c, name="hetra_fit_noise_variance")
      import
      type(c_ptr), value :: fit
    end function
    real(c_double) function c_fit_log_likelihood(fit) bind(c, name="hetra_fit_log_likelihood")
      import
      type(c_ptr), value :: fit
    end function
    type(c_ptr) function c_fit_subgroup_of(fit) bind(c, name="hetra_fit_subgroup_of")
      import
      type(c_ptr), value :: fit
    end function
    type(hetra_view) function c_fit_probabilities(fit) bind(c, name="hetra_fit_probabilities")
      import
      type(c_ptr), value :: fit
    end function
    type(hetra_view) function c_fit_domain_coefficients(fit) bind(c, name="hetra_fit_domain_coefficients")
      import
      type(c_ptr), value :: fit
    end function
    integer(c_int) function c_fit_calibrate(fit, more) bind(c, name="hetra_fit_calibrate")
      import
      type(c_ptr), value :: fit, more
    end function
    integer(c_int) function c_fit_predict(fit, domain, terms, out) bind(c, name="hetra_fit_predict")
      import
      type(c_ptr), value :: fit
      character(kind=c_char), intent(in) :: domain(*)
      type(hetra_view), value :: terms
      real(c_double), intent(out) :: out(*)
    end function
    subroutine c_fit_destroy(fit) bind(c, name="hetra_fit_destroy")
      import
      type(c_ptr), value :: fit
    end subroutine
    integer(c_int) function c_spec_create(context, rows, columns, options, spec) bind(c, name="hetra_spec_create")
      import
      type(c_ptr), value :: context
      type(hetra_view), value :: rows
      type(c_ptr), intent(in) :: columns(*)
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: spec
    end function
    integer(c_int) function c_spec_load(path, spec) bind(c, name="hetra_spec_load")
      import
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), intent(out) :: spec
    end function
    integer(c_int) function c_spec_save(spec, path) bind(c, name="hetra_spec_save")
      import
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: path(*)
    end function
    type(hetra_view) function c_spec_points(spec) bind(c, name="hetra_spec_points")
      import
      type(c_ptr), value :: spec
    end function
    type(hetra_view) function c_spec_weights(spec) bind(c, name="hetra_spec_weights")
      import
      type(c_ptr), value :: spec
    end function
    real(c_double) function c_spec_gamma(spec) bind(c, name="hetra_spec_gamma")
      import
      type(c_ptr), value :: spec
    end function
    real(c_double) function c_spec_mmd2(spec) bind(c, name="hetra_spec_mmd2")
      import
      type(c_ptr), value :: spec
    end function
    integer(c_int) function c_spec_compare(context, first, second, options, mmd2) &
        bind(c, name="hetra_spec_compare")
      import
      type(c_ptr), value :: context, first, second
      character(kind=c_char), intent(in) :: options(*)
      real(c_double), intent(out) :: mmd2
    end function
    subroutine c_spec_destroy(spec) bind(c, name="hetra_spec_destroy")
      import
      type(c_ptr), value :: spec
    end subroutine
    integer(c_int) function c_market_create(path, market) bind(c, name="hetra_market_create")
      import
      character(kind=c_char), intent(in), optional :: path(*)
      type(c_ptr), intent(out) :: market
    end function
    integer(c_int) function c_market_add_file(market, name, spec, model_path) bind(c, name="hetra_market_add_file")
      import
      type(c_ptr), value :: market, spec
      character(kind=c_char), intent(in) :: name(*), model_path(*)
    end function
    integer(c_int) function c_market_add_function(market, name, spec, model, user, classes, class_count) &
        bind(c, name="hetra_market_add_function")
      import
      type(c_ptr), value :: market, spec, user
      character(kind=c_char), intent(in) :: name(*)
      type(c_funptr), value :: model
      type(c_ptr), intent(in) :: classes(*)
      integer(c_int64_t), value :: class_count
    end function
    subroutine c_market_destroy(market) bind(c, name="hetra_market_destroy")
      import
      type(c_ptr), value :: market
    end subroutine
    integer(c_int) function c_search(context, market, user_spec, options, matches) bind(c, name="hetra_search")
      import
      type(c_ptr), value :: context, market, user_spec
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: matches
    end function
    integer(c_int) function c_matches_fit(matches) bind(c, name="hetra_matches_fit")
      import
      type(c_ptr), value :: matches
    end function
    type(c_ptr) function c_matches_reason(matches) bind(c, name="hetra_matches_reason")
      import
      type(c_ptr), value :: matches
    end function
    integer(c_int64_t) function c_matches_size(matches) bind(c, name="hetra_matches_size")
      import
      type(c_ptr), value :: matches
    end function
    type(c_ptr) function c_matches_name(matches, match) bind(c, name="hetra_matches_name")
      import
      type(c_ptr), value :: matches
      integer(c_int64_t), value :: match
    end function
    real(c_double) function c_matches_weight(matches, match) bind(c, name="hetra_matches_weight")
      import
      type(c_ptr), value :: matches
      integer(c_int64_t), value :: match
    end function
    type(c_ptr) function c_matches_class(matches, number) bind(c, name="hetra_matches_class")
      import
      type(c_ptr), value :: matches
      integer(c_int64_t), value :: number
    end function
    subroutine c_matches_destroy(matches) bind(c, name="hetra_matches_destroy")
      import
      type(c_ptr), value :: matches
    end subroutine
    integer(c_int) function c_reuse(context, market, matches, rows, columns, options, values, match, covered) &
        bind(c, name="hetra_reuse")
      import
      type(c_ptr), value :: context, market, matches
      type(hetra_view), value :: rows
      type(c_ptr), intent(in) :: columns(*)
      character(kind=c_char), intent(in) :: options(*)
      real(c_double), intent(out) :: values(*)
      integer(c_int64_t), intent(out) :: match(*)
      integer(c_int), intent(out) :: covered(*)
    end function
    type(c_ptr) function c_options() bind(c, name="hetra_options")
      import
    end function
    integer(c_int) function c_table_open(paths, count, table) bind(c, name="hetra_table_open")
      import
      type(c_ptr), intent(in) :: paths(*)
      integer(c_int64_t), value :: count
      type(c_ptr), intent(out) :: table
    end function
    integer(c_int) function c_table_create(rows, columns, table) bind(c, name="hetra_table_create")
      import
      type(hetra_view), value :: rows
      type(c_ptr), intent(in) :: columns(*)
      type(c_ptr), intent(out) :: table
    end function
    integer(c_int) function c_table_add_text(table, column, cells, count) bind(c, name="hetra_table_add_text")
      import
      type(c_ptr), value :: table
      character(kind=c_char), intent(in) :: column(*)
      type(c_ptr), intent(in) :: cells(*)
      integer(c_int64_t), value :: count
    end function
    subroutine c_table_destroy(table) bind(c, name="hetra_table_destroy")
      import
      type(c_ptr), value :: table
    end subroutine
    type(c_ptr) function c_result_json(report) bind(c, name="hetra_result_json")
      import
      type(c_ptr), value :: report
    end function
    type(c_ptr) function c_result_stop_reason(report) bind(c, name="hetra_result_stop_reason")
      import
      type(c_ptr), value :: report
    end function
    type(c_ptr) function c_result_notes(report) bind(c, name="hetra_result_notes")
      import
      type(c_ptr), value :: report
    end function
    type(c_ptr) function c_result_note_kinds(report) bind(c, name="hetra_result_note_kinds")
      import
      type(c_ptr), value :: report
    end function
    integer(c_int) function c_result_converged(report) bind(c, name="hetra_result_converged")
      import
      type(c_ptr), value :: report
    end function
    type(hetra_view) function c_result_values(report) bind(c, name="hetra_result_values")
      import
      type(c_ptr), value :: report
    end function
    type(c_ptr) function c_result_label(report, row) bind(c, name="hetra_result_label")
      import
      type(c_ptr), value :: report
      integer(c_int64_t), value :: row
    end function
    type(c_ptr) function c_result_source(report, row) bind(c, name="hetra_result_source")
      import
      type(c_ptr), value :: report
      integer(c_int64_t), value :: row
    end function
    subroutine c_result_destroy(report) bind(c, name="hetra_result_destroy")
      import
      type(c_ptr), value :: report
    end subroutine
    integer(c_int) function c_fit_create_given(context, summaries, subgroups, options, fit) &
        bind(c, name="hetra_fit_create_given")
      import
      type(c_ptr), value :: context, summaries
      integer(c_int64_t), intent(in), optional :: subgroups(*)
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: fit
    end function
    integer(c_int) function c_fit_from_table(context, table, options, fit) bind(c, name="hetra_fit_from_table")
      import
      type(c_ptr), value :: context, table
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: fit
    end function
    integer(c_int) function c_fit_load(path, options, fit) bind(c, name="hetra_fit_load")
      import
      character(kind=c_char), intent(in) :: path(*), options(*)
      type(c_ptr), intent(out) :: fit
    end function
    integer(c_int) function c_fit_gather(context, fit, to_all_ranks) bind(c, name="hetra_fit_gather")
      import
      type(c_ptr), value :: context, fit
      integer(c_int), value :: to_all_ranks
    end function
    integer(c_int64_t) function c_fit_domains(fit) bind(c, name="hetra_fit_domains")
      import
      type(c_ptr), value :: fit
    end function
    type(c_ptr) function c_fit_term_name(fit, term) bind(c, name="hetra_fit_term_name")
      import
      type(c_ptr), value :: fit
      integer(c_int64_t), value :: term
    end function
    type(c_ptr) function c_fit_result(fit) bind(c, name="hetra_fit_result")
      import
      type(c_ptr), value :: fit
    end function
    type(c_ptr) function c_fit_subgroup_name(fit, subgroup) bind(c, name="hetra_fit_subgroup_name")
      import
      type(c_ptr), value :: fit
      integer(c_int64_t), value :: subgroup
    end function
    type(c_ptr) function c_fit_domain_name(fit, domain) bind(c, name="hetra_fit_domain_name")
      import
      type(c_ptr), value :: fit
      integer(c_int64_t), value :: domain
    end function
    integer(c_int) function c_fit_predict_table(context, fit, table, calibration, options, report) &
        bind(c, name="hetra_fit_predict_table")
      import
      type(c_ptr), value :: context, fit, table, calibration
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: report
    end function
    integer(c_int) function c_fit_save(fit, path) bind(c, name="hetra_fit_save")
      import
      type(c_ptr), value :: fit
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_int) function c_spec_from_table(context, table, options, spec) bind(c, name="hetra_spec_from_table")
      import
      type(c_ptr), value :: context, table
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: spec
    end function
    type(c_ptr) function c_spec_result(spec) bind(c, name="hetra_spec_result")
      import
      type(c_ptr), value :: spec
    end function
    integer(c_int) function c_train(table, model_path, options, report) bind(c, name="hetra_train")
      import
      type(c_ptr), value :: table
      character(kind=c_char), intent(in) :: model_path(*), options(*)
      type(c_ptr), intent(out) :: report
    end function
    integer(c_int) function c_market_store(context, path, spec, model_path, options) &
        bind(c, name="hetra_market_store")
      import
      type(c_ptr), value :: context
      character(kind=c_char), intent(in) :: path(*)
      type(c_ptr), value :: spec
      character(kind=c_char), intent(in) :: model_path(*), options(*)
    end function
    integer(c_int) function c_market_remove(path, name) bind(c, name="hetra_market_remove")
      import
      character(kind=c_char), intent(in) :: path(*), name(*)
    end function
    integer(c_int) function c_market_list(market, options, report) bind(c, name="hetra_market_list")
      import
      type(c_ptr), value :: market
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: report
    end function
    type(c_ptr) function c_matches_result(matches) bind(c, name="hetra_matches_result")
      import
      type(c_ptr), value :: matches
    end function
    integer(c_int) function c_matches_write_bundle(matches, path) bind(c, name="hetra_matches_write_bundle")
      import
      type(c_ptr), value :: matches
      character(kind=c_char), intent(in) :: path(*)
    end function
    integer(c_int) function c_reuse_table(context, market, table, labelled, options, report) &
        bind(c, name="hetra_reuse_table")
      import
      type(c_ptr), value :: context, market, table, labelled
      character(kind=c_char), intent(in) :: options(*)
      type(c_ptr), intent(out) :: report
    end function
    integer(c_int) function c_predict_table(context, predictor, table, options, report) &
        bind(c, name="hetra_predict_table")
      import
      type(c_ptr), value :: context, table
      character(kind=c_char), intent(in) :: predictor(*), options(*)
      type(c_ptr), intent(out) :: report
    end function
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface
end module
