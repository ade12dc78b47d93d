! What examples/rods.f90 leaves out: array sections, names, messages, predictions, a market, and ranks.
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
