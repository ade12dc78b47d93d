! What examples/rods.f90 leaves out: array sections, names, messages, predictions, markets, tables, and ranks.
module doubling
  use, intrinsic :: iso_c_binding
  use hetra
  implicit none
contains
  integer(c_int) function twice(rows, out, user) bind(c)
    type(hetra_view), intent(in) :: rows
    real(c_double), intent(out) :: out(rows%rows)
    type(c_ptr), value :: user
    out = 2 * sum(hetra_values(rows), dim=2)
    twice = 0
  end function
end module

program sections
  use doubling
  use hetra_mpi
  use mpi_f08
  implicit none
  integer :: stat

  call mpi_init()
  call given_partition()
  call stored_market()
  call run()
  call mpi_finalize()

contains

  subroutine expect(condition, what)
    logical, intent(in) :: condition
    character(len=*), intent(in) :: what
    if (condition .and. stat == hetra_ok) return
    print *, "failed: ", what, ": ", hetra_message()
    error stop
  end subroutine

  ! Each rank has rows of all eight domains. The slope is 1 in the odd ones and 5 in the even ones.
  subroutine given_partition()
    type(hetra_context) :: context
    type(hetra_summaries) :: summaries
    type(hetra_fit) :: fit
    type(hetra_table) :: table
    type(hetra_result) :: report
    real(c_double) :: rows(80, 2)
    real(c_double), allocatable :: centres(:, :)
    integer :: domains(80), k

    call random_number(rows)
    domains = [(1 + mod(k - 1, 8), k=1, 80)]
    rows(:, 2) = merge(1, 5, mod(domains, 2) == 1) * rows(:, 1) + rows(:, 2) / 100
    call context%create(stat, "threads=1")
    call hetra_set_mpi(context, mpi_comm_world%mpi_val, stat)
    call summaries%create(0, 1, stat)
    call summaries%add(context, rows, domains, stat)
    call fit%create_given(context, summaries, [1, 2], stat)
    if (stat /= hetra_invalid_argument) error stop "too few subgroups"
    call fit%create_given(context, summaries, [(10 * (2 - mod(k, 2)), k=1, 8)], stat)
    centres = fit%centres()
    report = fit%result()
    call expect(fit%subgroup_name(1) == "10" .and. maxval(abs(centres(:, 1) - [1, 5])) < 0.05, "given partition")
    call expect(report%converged .and. index(report%json, '"rows":160') > 0, "result")

    call fit%save("fit.json", stat)
    if (stat /= hetra_invalid_argument) error stop "a share was saved"
    call fit%gather(context, stat)
    if (fit%domains() == 8) call fit%save("fit.json", stat)
    call context%agree(stat)
    call fit%load("fit.json", stat)
    call expect(all(fit%subgroup_of() == [1, 2, 1, 2, 1, 2, 1, 2]) .and. fit%term_name(1) == "z0", "a loaded fit")
    call expect(maxval(abs(fit%centres() - centres)) < 1e-12, "a loaded fit's centres")

    call table%create(reshape([rows, real(domains, c_double)], [80, 3]), ["x", "y", "d"], stat)
    call fit%from_table(context, table, stat, "formula='y ~ x + (x | d)'")
    report = fit%result()
    call expect(index(report%json, '"rows":160') > 0, "a formula over ranks")
    call table%destroy()
    call fit%destroy()
    call summaries%destroy()
    call context%destroy()
  end subroutine

  subroutine stored_market()
    type(hetra_context) :: context
    type(hetra_table) :: table
    type(hetra_spec) :: spec
    type(hetra_market) :: market
    type(hetra_matches) :: matches
    type(hetra_result) :: report
    real(c_double) :: rows(100, 2)
    character(len=9) :: labels(100)
    character(len=:), allocatable :: own
    integer :: rank, k

    call mpi_comm_rank(mpi_comm_world, rank)
    own = achar(iachar("0") + rank)
    call random_number(rows)
    rows(::2, 1) = rows(::2, 1) + 5
    labels = [(merge("High Tide", "low      ", mod(k, 2) == 1), k=1, 100)]
    call context%create(stat, "threads=1")
    call table%create(rows, ["a", "b"], stat)
    call table%add_text("Sea level", labels, stat)
    call hetra_train(table, own//".json", report, stat, "target='Sea level'")
    call spec%from_table(context, table, stat, "columns=a,b size=6")
    call hetra_market_store(context, own//".db", spec, own//".json", stat, "name='The Tides'")
    call market%create(stat, own//".db")
    call market%search(context, spec, matches, stat, "method=subspace dimension=2")
    call matches%write_bundle(own//"-bundle.db", stat)
    call hetra_market_remove(own//".db", "The Tides", stat)
    call market%create(stat, own//"-bundle.db")
    call market%reuse_table(context, table, report, stat, "target='Sea level'", labelled=table)
    call expect(size(report%labels) == 100, "reuse of a table")
    call expect(all([(report%labels(k)%text == labels(k), k=1, 100)]) .and. report%sources(1)%text == "The Tides", "labels")
    call matches%destroy()
    call market%destroy()
    call spec%destroy()
    call table%destroy()
    call context%destroy()
  end subroutine

  subroutine run()
    type(hetra_context) :: context
    type(hetra_summaries) :: summaries
    type(hetra_fit) :: fit
    type(hetra_spec) :: spec, same
    type(hetra_market) :: market
    type(hetra_matches) :: matches
    real(c_double) :: store(400, 5), distance
    real(c_double), allocatable :: packed(:, :), found(:, :), values(:)
    integer, allocatable :: match(:)
    character(len=5) :: names(200)
    integer :: k

    call random_number(store)
    store(:, 1) = 3 * store(:, 5) + store(:, 1) / 100
    call context%create(stat, "threads=1")
    call hetra_set_mpi(context, mpi_comm_world%mpi_val, stat)
    call spec%create(context, store(::2, 5:1:-4), ["a"], stat)
    if (stat /= hetra_invalid_argument .or. index(hetra_message(), "columns") == 0) error stop "too few names"

    call spec%create(context, store(::2, 5:1:-4), ["a", "b"], stat, "size=5")
    packed = store(::2, 5:1:-4)
    call same%create(context, packed, ["a", "b"], stat, "size=5")
    call spec%compare(context, same, distance, stat)
    call expect(distance < 1e-12 .and. all(shape(spec%points()) == [5, 2]), "a section is read as its copy")

    call market%create(stat)
    call market%add_function("twice", spec, twice, c_null_ptr, stat)
    call market%search(context, spec, matches, stat)
    call expect(matches%fit() .and. matches%name(1) == "twice", "search")
    call market%reuse(context, matches, packed, ["a", "b"], values, stat, match=match)
    call expect(maxval(abs(values - 2 * sum(packed, dim=2))) < 1e-12 .and. all(match == 1), "reuse")

    names = [(merge("north", "east ", mod(k, 2) == 0), k=1, 200)]
    call summaries%create(0, 1, stat)
    call summaries%add(context, store(::2, 5:1:-4), names, stat)
    call expect(summaries%domains() == 2 .and. len(summaries%name(1)) == 4, "names")
    call fit%create(context, summaries, stat)
    call fit%gather(context, stat, to_all_ranks=.true.)
    call fit%predict("east", reshape([1.0_c_double, 2.0_c_double], [2, 1]), found, stat)
    call expect(abs(found(2, 1) - 6) < 0.1 .and. found(2, 2) < found(2, 1), "prediction")
    print '(a)', "passed"

    call fit%destroy()
    call summaries%destroy()
    call matches%destroy()
    call market%destroy()
    call same%destroy()
    call spec%destroy()
    call context%destroy()
  end subroutine
end program
