! A running simulation of 60 heated rods hands hetra each step's rows, and keeps none of them.
! hetra finds the two materials, and summarises the last state.
program rods
  use, intrinsic :: iso_fortran_env, only: real64
  use hetra
  implicit none
  integer, parameter :: count = 60
  type(hetra_context) :: context
  type(hetra_summaries) :: summaries
  type(hetra_fit) :: fit
  type(hetra_spec) :: spec
  real(real64) :: cooling(count), noise(count), rows(count, 3)
  real(real64), allocatable :: centres(:, :)
  integer :: rod(count), k, step, stat

  call random_init(repeatable=.true., image_distinct=.false.)
  rod = [(k, k=1, count)]
  cooling = merge(0.1_real64, 0.3_real64, rod <= 40)
  call context%create(stat, "threads=2")
  call check()
  call summaries%create(global_terms=1, varying_terms=1, stat=stat)
  call check()

  associate (power => rows(:, 1), temperature => rows(:, 2), change => rows(:, 3))
    temperature = 20
    change = 0
    do step = 1, 200
      temperature = temperature + change
      call random_number(power)
      call random_number(noise)
      change = 5 * power - cooling * temperature + (noise - 0.5) / 10
      call summaries%add(context, rows, rod, stat)
      call check()
    end do
  end associate

  call fit%create(context, summaries, stat)
  call check()
  centres = fit%centres()
  do k = 1, size(centres, 1)
    print '(i0, " rods cool by ", f4.2)', sum(merge(1, 0, fit%subgroup_of() == k)), -centres(k, 1)
  end do

  call spec%create(context, rows(:, 1:2), [character(11) :: "power", "temperature"], stat, "size=4")
  call check()
  print '("the last state as ", i0, " points")', size(spec%weights())

  call spec%destroy()
  call fit%destroy()
  call summaries%destroy()
  call context%destroy()
  deallocate (centres)

contains

  subroutine check()
    character(len=:), allocatable :: message
    if (stat == hetra_ok) return
    message = hetra_message()
    error stop message
  end subroutine
end program
