! The same as jobs.c, through the Fortran module.
program jobs
  use, intrinsic :: iso_fortran_env, only: error_unit, real64
  use hetra
  implicit none
  type(hetra_context) :: context
  type(hetra_result) :: report
  type(hetra_fit) :: fit, larger
  type(hetra_spec) :: spec
  type(hetra_market) :: market
  type(hetra_matches) :: matches
  character(len=:), allocatable :: options
  real(real64) :: mmd2
  integer :: row, stat

  options = argument(3)
  call context%create(stat, argument(2))
  call check()
  select case (argument(1))
  case ("fit")
    call fit%from_table(context, table_at(4), stat, options)
    report = fit%result()
  case ("predict")
    call fit%from_table(context, table_at(4), stat, "domain=Site response=y varying=x")
    call fit%predict_table(context, table_at(5), report, stat, options)
  case ("residuals")
    call fit%load(argument(4), stat)
    call fit%residuals(context, table_at(5), report, stat, options)
  case ("simulate")
    call fit%load(argument(4), stat)
    call fit%simulate(context, table_at(5), report, stat, options)
  case ("means")
    call fit%load(argument(4), stat)
    call fit%means(options, report, stat)
  case ("test")
    call fit%load(argument(4), stat)
    call larger%load(argument(5), stat)
    call fit%compare(context, larger, report, stat, options, table_at(6))
  case ("fit_each")
    call fit_each()
    stop
  case ("spec")
    call spec%from_table(context, table_at(4), stat, options)
    report = spec%result()
  case ("compare")
    spec = spec_at(4)
    call spec%compare(context, spec_at(5), mmd2, stat, options)
    call check()
    print '(a, es25.17, a)', '{"mmd2": ', mmd2, '}'
    stop
  case ("train")
    call hetra_train(table_at(4), argument(5), report, stat, options)
  case ("add")
    call hetra_market_store(context, argument(4), spec_at(5), argument(6), stat, options)
    call check()
    call market%create(stat, argument(4))
    call market%list(report, stat)
  case ("list")
    call market%create(stat, argument(4))
    call market%list(report, stat, options)
  case ("search")
    call market%create(stat, argument(4))
    call market%search(context, spec_at(5), matches, stat, options)
    report = matches%result()
  case ("apply")
    call hetra_predict_table(context, argument(4), table_at(5), report, stat, options)
  case ("reuse")
    call market%create(stat, argument(4))
    if (command_argument_count() > 5) then
      call market%reuse_table(context, table_at(5), report, stat, options, table_at(6))
    else
      call market%reuse_table(context, table_at(5), report, stat, options)
    end if
  end select
  call check()
  print '(a)', report%json
  do row = 1, size(report%values, 1)
    print '(*(es26.17))', report%values(row, :)
  end do

contains

  function argument(number) result(text)
    integer, intent(in) :: number
    character(len=:), allocatable :: text
    integer :: length
    call get_command_argument(number, length=length)
    allocate (character(len=length) :: text)
    call get_command_argument(number, text)
  end function

  subroutine fit_each()
    type(hetra_fits) :: fits
    integer :: k, term
    if (command_argument_count() > 4) then
      call fits%create(context, table_at(4), stat, options, table_at(5))
    else if (index(options, "responses") > 0) then
      call fits%create(context, table_at(4), stat, options)
    else
      call fits%create(context, table_at(4), reshape([(real(mod(k * k, 101), real64), k=1, 360)], [120, 3]), stat, options)
    end if
    call check()
    print '(a)', fits%report%json
    print '(7a)', fits%responses(2)%text, ";", fits%reasons(2)%text, ";", fits%terms(2)%text, ";", fits%parameters(2)%text
    do k = 1, size(fits%responses)
      print '(*(es26.17e3))', fits%models(k, :)
    end do
    do k = 1, size(fits%responses)
      do term = 1, size(fits%terms)
        print '(*(es26.17e3))', fits%coefficients(k, term, :)
      end do
    end do
  end subroutine

  subroutine check()
    if (stat == hetra_ok) return
    write (error_unit, '(a)') hetra_message()
    stop 1, quiet=.true.
  end subroutine

  type(hetra_table) function table_at(number) result(table)
    integer, intent(in) :: number
    integer :: opened
    call table%open(argument(number), opened)
  end function

  type(hetra_spec) function spec_at(number) result(loaded)
    integer, intent(in) :: number
    integer :: opened
    call loaded%load(argument(number), opened)
  end function
end program
