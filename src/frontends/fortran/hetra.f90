! hetra for Fortran 2018, over the C API. hetra/hetra.h documents each call.
!
! A table is an array rows(row, column), or any section of one, and is read in place. Numbering starts at 1.
! Each subroutine that can fail sets `stat`, and hetra_message() then names the cause.
module hetra
  use hetra_c
  implicit none
  private
  public :: hetra_view, hetra_view_of, hetra_on_device, hetra_values, hetra_message, hetra_version, hetra_model
  public :: hetra_options, hetra_train, hetra_market_store, hetra_market_remove, hetra_predict_table
  public :: hetra_ok, hetra_invalid_argument, hetra_data_error, hetra_device_error, hetra_cancelled
  public :: hetra_out_of_memory, hetra_internal_error

  type, public :: hetra_context
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => context_create, set_stream, agree, fallback, release_gpu_memory, destroy => context_destroy
  end type

  type, public :: hetra_table
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => table_create, add_text, destroy => table_destroy
    procedure, private :: open_file, open_files
    generic :: open => open_file, open_files
  end type

  type, public :: hetra_text
    character(len=:), allocatable :: text
  end type

  ! What a job reports, as a copy that needs no destroying. The arrays have the rows of a table that was predicted.
  type, public :: hetra_result
    logical :: converged = .false.
    character(len=:), allocatable :: json, stop_reason, notes, note_kinds
    real(c_double), allocatable :: values(:, :)
    type(hetra_text), allocatable :: labels(:), sources(:)
  end type

  type, public :: hetra_summaries
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => summaries_create, domains, name => domain_name, destroy => summaries_destroy
    procedure, private :: add_array, add_view, add_named
    generic :: add => add_array, add_view, add_named
  end type

  type, public :: hetra_fit
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => fit_create, centres, centre_errors, global, effect_covariance, noise_variance
    procedure :: log_likelihood, subgroup_of, probabilities, domain_coefficients, calibrate, predict
    procedure :: create_given, from_table => fit_from_table, result => fit_result, predict_table, save => fit_save
    procedure :: compare => fit_compare, load => fit_load, gather, domains => fit_domains, term_name
    procedure :: residuals => fit_residuals, simulate => fit_simulate, means => fit_means
    procedure :: subgroup_name => fit_subgroup_name, domain_name => fit_domain_name, destroy => fit_destroy
  end type

  ! Many responses' fits, as a copy that needs no destroying. `models` has a row for each response, and
  ! `coefficients` is indexed by response, term and quantity.
  type, public :: hetra_fits
    type(hetra_result) :: report
    real(c_double), allocatable :: models(:, :), coefficients(:, :, :)
    type(hetra_text), allocatable :: responses(:), reasons(:), terms(:), parameters(:)
  contains
    procedure, private :: each_of_table, each_of_array, each_of_view
    generic :: create => each_of_table, each_of_array, each_of_view
  end type

  type, public :: hetra_spec
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: load, save => spec_save, points, weights, gamma => spec_gamma, mmd2, compare, destroy => spec_destroy
    procedure :: from_table => spec_from_table, result => spec_result
    procedure, private :: spec_of_array, spec_of_view
    generic :: create => spec_of_array, spec_of_view
  end type

  type, public :: hetra_matches
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: fit => matches_fit, reason, size => matches_size, name => match_name, weight, label
    procedure :: result => matches_result, write_bundle, destroy => matches_destroy
  end type

  type, public :: hetra_market
    type(c_ptr) :: handle = c_null_ptr
  contains
    procedure :: create => market_create, add_file, add_function, search, reuse, destroy => market_destroy
    procedure :: list => market_list, reuse_table
  end type

  abstract interface
    ! hetra_values(rows) gives the rows as an array. A classifier numbers its classes from 0 here.
    integer(c_int) function hetra_model(rows, out, user) bind(c)
      import
      type(hetra_view), intent(in) :: rows
      real(c_double), intent(out) :: out(rows%rows)
      type(c_ptr), value :: user
    end function
  end interface

  interface
    integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
      import
      type(c_ptr), value :: text
    end function
  end interface

  ! Names as C wants them. It must not be copied, because `starts` points into `text`.
  type :: name_list
    character(len=:, kind=c_char), allocatable :: text(:)
    type(c_ptr), allocatable :: starts(:)
  end type

contains

  function hetra_message() result(text)
    character(len=:), allocatable :: text
    text = from_c(c_message())
  end function

  function hetra_version() result(text)
    character(len=:), allocatable :: text
    text = from_c(c_version())
  end function

  function hetra_options() result(text)
    character(len=:), allocatable :: text
    text = from_c(c_options())
  end function

  ! The view lasts as long as the array, which must have the TARGET attribute.
  type(hetra_view) function hetra_view_of(rows) result(view)
    real(c_double), intent(in), target :: rows(:, :)
    view%rows = size(rows, 1, c_int64_t)
    view%columns = size(rows, 2, c_int64_t)
    if (view%rows == 0 .or. view%columns == 0) return
    view%data = c_loc(rows(1, 1))
    if (view%rows > 1) view%row_stride = elements_to(c_loc(rows(2, 1)))
    if (view%columns > 1) view%column_stride = elements_to(c_loc(rows(1, 2)))
  contains
    integer(c_int64_t) function elements_to(address)
      type(c_ptr), intent(in) :: address
      elements_to = (transfer(address, 0_c_intptr_t) - transfer(view%data, 0_c_intptr_t)) / c_sizeof(0.0_c_double)
    end function
  end function

  ! An array (rows, columns) at this address in the GPU's memory.
  type(hetra_view) function hetra_on_device(address, rows, columns) result(view)
    type(c_ptr), intent(in) :: address
    integer, intent(in) :: rows, columns
    view = hetra_view(address, rows, columns, 1, rows, 1)
  end function

  ! A copy of a view that hetra has given.
  function hetra_values(view) result(values)
    type(hetra_view), intent(in) :: view
    real(c_double), allocatable :: values(:, :)
    real(c_double), pointer :: flat(:)
    integer(c_int64_t) :: i, j
    allocate (values(view%rows, view%columns))
    if (size(values) == 0) return
    call c_f_pointer(view%data, flat, [1 + (view%rows - 1) * view%row_stride + (view%columns - 1) * view%column_stride])
    do j = 1, view%columns
      do i = 1, view%rows
        values(i, j) = flat(1 + (i - 1) * view%row_stride + (j - 1) * view%column_stride)
      end do
    end do
  end function

  function from_c(address) result(text)
    type(c_ptr), intent(in) :: address
    character(len=:), allocatable :: text
    character(kind=c_char), pointer :: letters(:)
    text = ""
    if (.not. c_associated(address)) return
    call c_f_pointer(address, letters, [c_strlen(address)])
    if (size(letters) > 0) text = transfer(letters, repeat(" ", size(letters)))
  end function

  function to_c(text) result(ended)
    character(len=*), intent(in), optional :: text
    character(len=:, kind=c_char), allocatable :: ended
    ended = c_null_char
    if (present(text)) ended = trim(text)//c_null_char
  end function

  ! Entries past the last name are null, which the C API refuses by name.
  subroutine list_names(names, count, list)
    character(len=*), intent(in) :: names(:)
    integer(c_int64_t), intent(in) :: count
    type(name_list), intent(out), target :: list
    integer :: k
    allocate (character(len=len(names) + 1) :: list%text(size(names)))
    allocate (list%starts(max(count, size(names, kind=c_int64_t))))
    list%starts(:) = c_null_ptr
    do k = 1, size(names)
      list%text(k) (:) = to_c(names(k))
      list%starts(k) = c_loc(list%text(k) (1:1))
    end do
  end subroutine

  function copy_of(handle) result(report)
    type(c_ptr), intent(in) :: handle
    type(hetra_result) :: report
    integer(c_int64_t) :: row
    report%converged = c_result_converged(handle) /= 0
    report%json = from_c(c_result_json(handle))
    report%stop_reason = from_c(c_result_stop_reason(handle))
    report%notes = from_c(c_result_notes(handle))
    report%note_kinds = from_c(c_result_note_kinds(handle))
    report%values = hetra_values(c_result_values(handle))
    allocate (report%labels(size(report%values, 1)), report%sources(size(report%values, 1)))
    do row = 1, size(report%values, 1)
      report%labels(row)%text = from_c(c_result_label(handle, row - 1))
      report%sources(row)%text = from_c(c_result_source(handle, row - 1))
    end do
  end function

  ! Of a result that a call has created.
  function taken(handle) result(report)
    type(c_ptr), intent(in) :: handle
    type(hetra_result) :: report
    report = copy_of(handle)
    call c_result_destroy(handle)
  end function

  type(c_ptr) function handle_of(table)
    type(hetra_table), intent(in), optional :: table
    handle_of = c_null_ptr
    if (present(table)) handle_of = table%handle
  end function

  subroutine context_create(self, stat, options)
    class(hetra_context), intent(inout) :: self
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%destroy()
    stat = c_context_create(to_c(options), self%handle)
  end subroutine

  subroutine set_stream(self, stream, stat)
    class(hetra_context), intent(in) :: self
    type(c_ptr), intent(in) :: stream
    integer, intent(out) :: stat
    stat = c_context_set_stream(self%handle, stream)
  end subroutine

  subroutine agree(self, stat)
    class(hetra_context), intent(in) :: self
    integer, intent(inout) :: stat
    stat = c_context_agree(self%handle, stat)
  end subroutine

  ! Why "device=auto" has left a GPU that failed, and gone on with the CPU; empty if it has not.
  function fallback(self) result(cause)
    class(hetra_context), intent(in) :: self
    character(len=:), allocatable :: cause
    cause = from_c(c_context_fallback(self%handle))
  end function

  subroutine release_gpu_memory(self, stat)
    class(hetra_context), intent(in) :: self
    integer, intent(out) :: stat
    stat = c_context_release_gpu_memory(self%handle)
  end subroutine

  subroutine context_destroy(self)
    class(hetra_context), intent(inout) :: self
    call c_context_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine open_file(self, path, stat)
    class(hetra_table), intent(inout) :: self
    character(len=*), intent(in) :: path
    integer, intent(out) :: stat
    call self%open([path], stat)
  end subroutine

  subroutine open_files(self, paths, stat)
    class(hetra_table), intent(inout) :: self
    character(len=*), intent(in) :: paths(:)
    integer, intent(out) :: stat
    type(name_list), target :: list
    call self%destroy()
    call list_names(paths, 0_c_int64_t, list)
    stat = c_table_open(list%starts, size(paths, kind=c_int64_t), self%handle)
  end subroutine

  subroutine table_create(self, rows, columns, stat)
    class(hetra_table), intent(inout) :: self
    real(c_double), intent(in), target :: rows(:, :)
    character(len=*), intent(in) :: columns(:)
    integer, intent(out) :: stat
    type(name_list), target :: list
    call self%destroy()
    call list_names(columns, size(rows, 2, c_int64_t), list)
    stat = c_table_create(hetra_view_of(rows), list%starts, self%handle)
  end subroutine

  subroutine add_text(self, column, cells, stat)
    class(hetra_table), intent(in) :: self
    character(len=*), intent(in) :: column, cells(:)
    integer, intent(out) :: stat
    type(name_list), target :: list
    call list_names(cells, 0_c_int64_t, list)
    stat = c_table_add_text(self%handle, to_c(column), list%starts, size(cells, kind=c_int64_t))
  end subroutine

  subroutine table_destroy(self)
    class(hetra_table), intent(inout) :: self
    call c_table_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine summaries_create(self, global_terms, varying_terms, stat)
    class(hetra_summaries), intent(inout) :: self
    integer, intent(in) :: global_terms, varying_terms
    integer, intent(out) :: stat
    call self%destroy()
    stat = c_summaries_create(int(global_terms, c_int64_t), int(varying_terms, c_int64_t), self%handle)
  end subroutine

  ! `numbers` has each row's domain.
  subroutine add_array(self, context, rows, numbers, stat)
    class(hetra_summaries), intent(in) :: self
    type(hetra_context), intent(in) :: context
    real(c_double), intent(in), target :: rows(:, :)
    integer, intent(in) :: numbers(size(rows, 1))
    integer, intent(out) :: stat
    call self%add(context, hetra_view_of(rows), numbers, stat)
  end subroutine

  subroutine add_view(self, context, view, numbers, stat)
    class(hetra_summaries), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_view), intent(in) :: view
    integer, intent(in) :: numbers(view%rows)
    integer, intent(out) :: stat
    stat = c_summaries_add(context%handle, self%handle, view, int(numbers, c_int64_t))
  end subroutine

  subroutine add_named(self, context, rows, names, stat)
    class(hetra_summaries), intent(in) :: self
    type(hetra_context), intent(in) :: context
    real(c_double), intent(in), target :: rows(:, :)
    character(len=*), intent(in) :: names(:)
    integer, intent(out) :: stat
    type(name_list), target :: list
    call list_names(names, size(rows, 1, c_int64_t), list)
    stat = c_summaries_add_named(context%handle, self%handle, hetra_view_of(rows), list%starts)
  end subroutine

  function domains(self)
    class(hetra_summaries), intent(in) :: self
    integer :: domains
    domains = int(c_summaries_domains(self%handle))
  end function

  function domain_name(self, number)
    class(hetra_summaries), intent(in) :: self
    integer, intent(in) :: number
    character(len=:), allocatable :: domain_name
    domain_name = from_c(c_summaries_name(self%handle, number - 1_c_int64_t))
  end function

  subroutine summaries_destroy(self)
    class(hetra_summaries), intent(inout) :: self
    call c_summaries_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine fit_create(self, context, summaries, stat, options)
    class(hetra_fit), intent(inout) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_summaries), intent(in) :: summaries
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%destroy()
    stat = c_fit_create(context%handle, summaries%handle, to_c(options), self%handle)
  end subroutine

  ! `subgroups` has a number for each domain of the summaries.
  subroutine create_given(self, context, summaries, subgroups, stat, options)
    class(hetra_fit), intent(inout) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_summaries), intent(in) :: summaries
    integer, intent(in) :: subgroups(:)
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%destroy()
    if (size(subgroups) == summaries%domains()) then
      stat = c_fit_create_given(context%handle, summaries%handle, int(subgroups, c_int64_t), to_c(options), self%handle)
    else
      ! The C API refuses a list that is absent.
      stat = c_fit_create_given(context%handle, summaries%handle, options=to_c(options), fit=self%handle)
    end if
  end subroutine

  subroutine fit_from_table(self, context, table, stat, options)
    class(hetra_fit), intent(inout) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%destroy()
    stat = c_fit_from_table(context%handle, table%handle, to_c(options), self%handle)
  end subroutine

  subroutine fit_load(self, path, stat, options)
    class(hetra_fit), intent(inout) :: self
    character(len=*), intent(in) :: path
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%destroy()
    stat = c_fit_load(to_c(path), to_c(options), self%handle)
  end subroutine

  ! Collective. To rank 0 alone, unless `to_all_ranks` is true.
  subroutine gather(self, context, stat, to_all_ranks)
    class(hetra_fit), intent(in) :: self
    type(hetra_context), intent(in) :: context
    integer, intent(out) :: stat
    logical, intent(in), optional :: to_all_ranks
    integer(c_int) :: flag
    flag = 0
    if (present(to_all_ranks)) flag = merge(1, 0, to_all_ranks)
    stat = c_fit_gather(context%handle, self%handle, flag)
  end subroutine

  integer function fit_domains(self)
    class(hetra_fit), intent(in) :: self
    fit_domains = int(c_fit_domains(self%handle))
  end function

  function term_name(self, number) result(name)
    class(hetra_fit), intent(in) :: self
    integer, intent(in) :: number
    character(len=:), allocatable :: name
    name = from_c(c_fit_term_name(self%handle, number - 1_c_int64_t))
  end function

  function fit_result(self) result(report)
    class(hetra_fit), intent(in) :: self
    type(hetra_result) :: report
    report = copy_of(c_fit_result(self%handle))
  end function

  function fit_subgroup_name(self, number) result(name)
    class(hetra_fit), intent(in) :: self
    integer, intent(in) :: number
    character(len=:), allocatable :: name
    name = from_c(c_fit_subgroup_name(self%handle, number - 1_c_int64_t))
  end function

  function fit_domain_name(self, number) result(name)
    class(hetra_fit), intent(in) :: self
    integer, intent(in) :: number
    character(len=:), allocatable :: name
    name = from_c(c_fit_domain_name(self%handle, number - 1_c_int64_t))
  end function

  function centres(self)
    class(hetra_fit), intent(in) :: self
    real(c_double), allocatable :: centres(:, :)
    centres = hetra_values(c_fit_centres(self%handle))
  end function

  function centre_errors(self)
    class(hetra_fit), intent(in) :: self
    real(c_double), allocatable :: centre_errors(:, :)
    centre_errors = hetra_values(c_fit_centre_errors(self%handle))
  end function

  function global(self)
    class(hetra_fit), intent(in) :: self
    real(c_double), allocatable :: global(:, :)
    global = hetra_values(c_fit_global(self%handle))
  end function

  function effect_covariance(self)
    class(hetra_fit), intent(in) :: self
    real(c_double), allocatable :: effect_covariance(:, :)
    effect_covariance = hetra_values(c_fit_effect_covariance(self%handle))
  end function

  function domain_coefficients(self)
    class(hetra_fit), intent(in) :: self
    real(c_double), allocatable :: domain_coefficients(:, :)
    domain_coefficients = hetra_values(c_fit_domain_coefficients(self%handle))
  end function

  function probabilities(self)
    class(hetra_fit), intent(in) :: self
    real(c_double), allocatable :: probabilities(:)
    probabilities = pack(hetra_values(c_fit_probabilities(self%handle)), .true.)
  end function

  function noise_variance(self)
    class(hetra_fit), intent(in) :: self
    real(c_double) :: noise_variance
    noise_variance = c_fit_noise_variance(self%handle)
  end function

  function log_likelihood(self)
    class(hetra_fit), intent(in) :: self
    real(c_double) :: log_likelihood
    log_likelihood = c_fit_log_likelihood(self%handle)
  end function

  function subgroup_of(self)
    class(hetra_fit), intent(in) :: self
    integer, allocatable :: subgroup_of(:)
    integer(c_int64_t), pointer :: numbers(:)
    allocate (subgroup_of(self%domains()))
    if (size(subgroup_of) == 0) return
    call c_f_pointer(c_fit_subgroup_of(self%handle), numbers, shape(subgroup_of))
    subgroup_of(:) = int(numbers) + 1
  end function

  subroutine calibrate(self, more, stat)
    class(hetra_fit), intent(in) :: self
    type(hetra_summaries), intent(in) :: more
    integer, intent(out) :: stat
    stat = c_fit_calibrate(self%handle, more%handle)
  end subroutine

  ! The columns of `predictions` are the value and the two ends of its interval.
  subroutine predict(self, domain, rows, predictions, stat)
    class(hetra_fit), intent(in) :: self
    character(len=*), intent(in) :: domain
    real(c_double), intent(in), target :: rows(:, :)
    real(c_double), allocatable, intent(out) :: predictions(:, :)
    integer, intent(out) :: stat
    real(c_double), allocatable :: by_row(:, :)
    allocate (by_row(3, size(rows, 1)), source=0.0_c_double)
    stat = c_fit_predict(self%handle, to_c(domain), hetra_view_of(rows), by_row)
    predictions = transpose(by_row)
  end subroutine

  subroutine predict_table(self, context, table, report, stat, options, calibration)
    class(hetra_fit), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(hetra_table), intent(in), optional :: calibration
    type(c_ptr) :: handle
    stat = c_fit_predict_table(context%handle, self%handle, table%handle, handle_of(calibration), to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine fit_residuals(self, context, table, report, stat, options, calibration)
    class(hetra_fit), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(hetra_table), intent(in), optional :: calibration
    type(c_ptr) :: handle
    stat = c_fit_residuals(context%handle, self%handle, table%handle, handle_of(calibration), to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine fit_simulate(self, context, table, report, stat, options)
    class(hetra_fit), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(c_ptr) :: handle
    stat = c_fit_simulate(context%handle, self%handle, table%handle, to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine fit_means(self, options, report, stat)
    class(hetra_fit), intent(in) :: self
    character(len=*), intent(in) :: options
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    type(c_ptr) :: handle
    stat = c_fit_means(self%handle, to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine fit_save(self, path, stat)
    class(hetra_fit), intent(in) :: self
    character(len=*), intent(in) :: path
    integer, intent(out) :: stat
    stat = c_fit_save(self%handle, to_c(path))
  end subroutine

  subroutine fit_destroy(self)
    class(hetra_fit), intent(inout) :: self
    call c_fit_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  ! The report's values are the chi-square, its degrees of freedom and the p value.
  subroutine fit_compare(self, context, larger, report, stat, options, table)
    class(hetra_fit), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_fit), intent(in) :: larger
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(hetra_table), intent(in), optional :: table
    type(c_ptr) :: handle
    stat = c_fit_compare(context%handle, self%handle, larger%handle, handle_of(table), to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine each_of_table(self, context, table, stat, options, response_table)
    class(hetra_fits), intent(out) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    integer, intent(out) :: stat
    character(len=*), intent(in) :: options
    type(hetra_table), intent(in), optional :: response_table
    type(c_ptr) :: handle
    stat = c_fit_each(context%handle, table%handle, handle_of(response_table), to_c(options), handle)
    call take_fits(self, handle)
  end subroutine

  ! Each column is a response.
  subroutine each_of_array(self, context, table, responses, stat, options)
    class(hetra_fits), intent(out) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    real(c_double), intent(in), target :: responses(:, :)
    integer, intent(out) :: stat
    character(len=*), intent(in) :: options
    call self%create(context, table, hetra_view_of(responses), stat, options)
  end subroutine

  subroutine each_of_view(self, context, table, view, stat, options)
    class(hetra_fits), intent(out) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    type(hetra_view), intent(in) :: view
    integer, intent(out) :: stat
    character(len=*), intent(in) :: options
    type(c_ptr) :: handle
    stat = c_fit_each_column(context%handle, table%handle, view, to_c(options), handle)
    call take_fits(self, handle)
  end subroutine

  subroutine take_fits(self, handle)
    class(hetra_fits), intent(inout) :: self
    type(c_ptr), intent(in) :: handle
    real(c_double), allocatable :: by_term(:, :)
    integer(c_int64_t) :: k
    integer :: count, terms
    self%report = copy_of(c_fits_result(handle))
    self%models = hetra_values(c_fits_models(handle))
    allocate (by_term, source=hetra_values(c_fits_coefficients(handle)))
    count = size(self%models, 1)
    terms = size(by_term, 1) / max(count, 1)
    self%coefficients = reshape(by_term, [count, terms, size(by_term, 2)], order=[2, 1, 3])
    allocate (self%responses(count), self%reasons(count), self%terms(terms))
    allocate (self%parameters(max(size(self%models, 2) - 3, 0)))
    do k = 1, count
      self%responses(k)%text = from_c(c_fits_response_name(handle, k - 1))
      self%reasons(k)%text = from_c(c_fits_reason(handle, k - 1))
    end do
    do k = 1, terms
      self%terms(k)%text = from_c(c_fits_term_name(handle, k - 1))
    end do
    do k = 1, size(self%parameters)
      self%parameters(k)%text = from_c(c_fits_parameter_name(handle, k - 1))
    end do
    call c_fits_destroy(handle)
  end subroutine

  subroutine spec_of_array(self, context, rows, columns, stat, options)
    class(hetra_spec), intent(inout) :: self
    type(hetra_context), intent(in) :: context
    real(c_double), intent(in), target :: rows(:, :)
    character(len=*), intent(in) :: columns(:)
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%create(context, hetra_view_of(rows), columns, stat, options)
  end subroutine

  subroutine spec_of_view(self, context, view, columns, stat, options)
    class(hetra_spec), intent(inout) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_view), intent(in) :: view
    character(len=*), intent(in) :: columns(:)
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(name_list), target :: list
    call self%destroy()
    call list_names(columns, view%columns, list)
    stat = c_spec_create(context%handle, view, list%starts, to_c(options), self%handle)
  end subroutine

  subroutine spec_from_table(self, context, table, stat, options)
    class(hetra_spec), intent(inout) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call self%destroy()
    stat = c_spec_from_table(context%handle, table%handle, to_c(options), self%handle)
  end subroutine

  function spec_result(self) result(report)
    class(hetra_spec), intent(in) :: self
    type(hetra_result) :: report
    report = copy_of(c_spec_result(self%handle))
  end function

  subroutine load(self, path, stat)
    class(hetra_spec), intent(inout) :: self
    character(len=*), intent(in) :: path
    integer, intent(out) :: stat
    call self%destroy()
    stat = c_spec_load(to_c(path), self%handle)
  end subroutine

  subroutine spec_save(self, path, stat)
    class(hetra_spec), intent(in) :: self
    character(len=*), intent(in) :: path
    integer, intent(out) :: stat
    stat = c_spec_save(self%handle, to_c(path))
  end subroutine

  function points(self)
    class(hetra_spec), intent(in) :: self
    real(c_double), allocatable :: points(:, :)
    points = hetra_values(c_spec_points(self%handle))
  end function

  function weights(self)
    class(hetra_spec), intent(in) :: self
    real(c_double), allocatable :: weights(:)
    weights = pack(hetra_values(c_spec_weights(self%handle)), .true.)
  end function

  function spec_gamma(self)
    class(hetra_spec), intent(in) :: self
    real(c_double) :: spec_gamma
    spec_gamma = c_spec_gamma(self%handle)
  end function

  function mmd2(self)
    class(hetra_spec), intent(in) :: self
    real(c_double) :: mmd2
    mmd2 = c_spec_mmd2(self%handle)
  end function

  subroutine compare(self, context, other, distance, stat, options)
    class(hetra_spec), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_spec), intent(in) :: other
    real(c_double), intent(out) :: distance
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    real(c_double) :: found(1)
    stat = c_spec_compare(context%handle, self%handle, other%handle, to_c(options), found)
    if (stat == hetra_ok) distance = found(1)
  end subroutine

  subroutine spec_destroy(self)
    class(hetra_spec), intent(inout) :: self
    call c_spec_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  subroutine hetra_train(table, model_path, report, stat, options)
    type(hetra_table), intent(in) :: table
    character(len=*), intent(in) :: model_path, options
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    type(c_ptr) :: handle
    stat = c_train(table%handle, to_c(model_path), to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine hetra_predict_table(context, predictor_path, table, report, stat, options)
    type(hetra_context), intent(in) :: context
    character(len=*), intent(in) :: predictor_path
    type(hetra_table), intent(in) :: table
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(c_ptr) :: handle
    stat = c_predict_table(context%handle, to_c(predictor_path), table%handle, to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine hetra_market_store(context, path, spec, model_path, stat, options)
    type(hetra_context), intent(in) :: context
    character(len=*), intent(in) :: path, model_path, options
    type(hetra_spec), intent(in) :: spec
    integer, intent(out) :: stat
    stat = c_market_store(context%handle, to_c(path), spec%handle, to_c(model_path), to_c(options))
  end subroutine

  subroutine hetra_market_remove(path, name, stat)
    character(len=*), intent(in) :: path, name
    integer, intent(out) :: stat
    stat = c_market_remove(to_c(path), to_c(name))
  end subroutine

  subroutine market_create(self, stat, path)
    class(hetra_market), intent(inout) :: self
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: path
    call self%destroy()
    if (present(path)) then
      stat = c_market_create(to_c(path), self%handle)
    else
      stat = c_market_create(market=self%handle)
    end if
  end subroutine

  subroutine add_file(self, name, spec, path, stat)
    class(hetra_market), intent(in) :: self
    character(len=*), intent(in) :: name, path
    type(hetra_spec), intent(in) :: spec
    integer, intent(out) :: stat
    stat = c_market_add_file(self%handle, to_c(name), spec%handle, to_c(path))
  end subroutine

  subroutine add_function(self, name, spec, model, user, stat, classes)
    class(hetra_market), intent(in) :: self
    character(len=*), intent(in) :: name
    type(hetra_spec), intent(in) :: spec
    procedure(hetra_model) :: model
    type(c_ptr), intent(in) :: user
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: classes(:)
    type(name_list), target :: list
    allocate (list%starts(0))
    if (present(classes)) call list_names(classes, 0_c_int64_t, list)
    stat = c_market_add_function(self%handle, to_c(name), spec%handle, c_funloc(model), user, list%starts, &
                                 size(list%starts, kind=c_int64_t))
  end subroutine

  subroutine search(self, context, user_spec, matches, stat, options)
    class(hetra_market), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_spec), intent(in) :: user_spec
    type(hetra_matches), intent(inout) :: matches
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    call matches%destroy()
    stat = c_search(context%handle, self%handle, user_spec%handle, to_c(options), matches%handle)
  end subroutine

  ! A classifier's values are numbers for matches%label.
  subroutine reuse(self, context, matches, rows, columns, values, stat, options, match, covered)
    class(hetra_market), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_matches), intent(in) :: matches
    real(c_double), intent(in), target :: rows(:, :)
    character(len=*), intent(in) :: columns(:)
    real(c_double), allocatable, intent(out) :: values(:)
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    integer, allocatable, intent(out), optional :: match(:)
    logical, allocatable, intent(out), optional :: covered(:)
    type(name_list), target :: list
    integer(c_int64_t), allocatable :: chosen(:)
    integer(c_int), allocatable :: flags(:)
    call list_names(columns, size(rows, 2, c_int64_t), list)
    allocate (values(size(rows, 1)), chosen(size(rows, 1)), flags(size(rows, 1)))
    stat = c_reuse(context%handle, self%handle, matches%handle, hetra_view_of(rows), list%starts, to_c(options), &
                   values, chosen, flags)
    if (stat /= hetra_ok) return
    if (c_associated(c_matches_class(matches%handle, 0_c_int64_t))) values = values + 1
    if (present(match)) match = int(chosen) + 1
    if (present(covered)) covered = flags /= 0
  end subroutine

  subroutine reuse_table(self, context, table, report, stat, options, labelled)
    class(hetra_market), intent(in) :: self
    type(hetra_context), intent(in) :: context
    type(hetra_table), intent(in) :: table
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(hetra_table), intent(in), optional :: labelled
    type(c_ptr) :: handle
    stat = c_reuse_table(context%handle, self%handle, table%handle, handle_of(labelled), to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine market_list(self, report, stat, options)
    class(hetra_market), intent(in) :: self
    type(hetra_result), intent(out) :: report
    integer, intent(out) :: stat
    character(len=*), intent(in), optional :: options
    type(c_ptr) :: handle
    stat = c_market_list(self%handle, to_c(options), handle)
    report = taken(handle)
  end subroutine

  subroutine market_destroy(self)
    class(hetra_market), intent(inout) :: self
    call c_market_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine

  function matches_fit(self)
    class(hetra_matches), intent(in) :: self
    logical :: matches_fit
    matches_fit = c_matches_fit(self%handle) /= 0
  end function

  function reason(self)
    class(hetra_matches), intent(in) :: self
    character(len=:), allocatable :: reason
    reason = from_c(c_matches_reason(self%handle))
  end function

  function matches_size(self)
    class(hetra_matches), intent(in) :: self
    integer :: matches_size
    matches_size = int(c_matches_size(self%handle))
  end function

  function match_name(self, number)
    class(hetra_matches), intent(in) :: self
    integer, intent(in) :: number
    character(len=:), allocatable :: match_name
    match_name = from_c(c_matches_name(self%handle, number - 1_c_int64_t))
  end function

  function weight(self, number)
    class(hetra_matches), intent(in) :: self
    integer, intent(in) :: number
    real(c_double) :: weight
    weight = c_matches_weight(self%handle, number - 1_c_int64_t)
  end function

  function label(self, number)
    class(hetra_matches), intent(in) :: self
    integer, intent(in) :: number
    character(len=:), allocatable :: label
    label = from_c(c_matches_class(self%handle, number - 1_c_int64_t))
  end function

  function matches_result(self) result(report)
    class(hetra_matches), intent(in) :: self
    type(hetra_result) :: report
    report = copy_of(c_matches_result(self%handle))
  end function

  subroutine write_bundle(self, path, stat)
    class(hetra_matches), intent(in) :: self
    character(len=*), intent(in) :: path
    integer, intent(out) :: stat
    stat = c_matches_write_bundle(self%handle, to_c(path))
  end subroutine

  subroutine matches_destroy(self)
    class(hetra_matches), intent(inout) :: self
    call c_matches_destroy(self%handle)
    self%handle = c_null_ptr
  end subroutine
end module
