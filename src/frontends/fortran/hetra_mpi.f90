module hetra_mpi
  use, intrinsic :: iso_c_binding
  use hetra, only: hetra_context
  implicit none
  private
  public :: hetra_set_mpi

contains

  ! Collective. With the module mpi_f08, give communicator%mpi_val.
  subroutine hetra_set_mpi(context, communicator, stat)
    type(hetra_context), intent(in) :: context
    integer, intent(in) :: communicator
    integer, intent(out) :: stat
    interface
      integer(c_int) function set_mpi(handle, number) bind(c, name="hetra_context_set_mpi_fortran")
        import
        type(c_ptr), value :: handle
        integer(c_int), value :: number
      end function
    end interface
    stat = set_mpi(context%handle, communicator)
  end subroutine
end module
