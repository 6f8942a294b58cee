! An iteration with a ring exchange and a sum. The argument names its fault, if it has one.
! It has `use mpi`, or with -DF08 `use mpi_f08`, or with -DMPIF_H the include file.
program solver
#if defined(F08)
  use mpi_f08
  implicit none
  type(MPI_Comm) :: comm
#elif defined(MPIF_H)
  implicit none
  include 'mpif.h'
  integer :: comm
#else
  use mpi
  implicit none
  integer :: comm
#endif
  character(32) :: fault
  integer :: rank, ranks, step, tag, i, ierr
  double precision :: edge, halo, total

  call get_command_argument(1, fault)
  call MPI_Init(ierr)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, ierr)
  call MPI_Comm_rank(comm, rank, ierr)
  call MPI_Comm_size(comm, ranks, ierr)
  print '(a)', 'ready'
  flush (6)
  edge = rank
  do step = 1, huge(step) - 1
    do i = 1, 200000
      edge = sqrt(edge + i)
    end do
    tag = 20
    if (fault == 'wrong_tag' .and. rank == 3) tag = 21
    call MPI_Sendrecv(edge, 1, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 20, &
                      halo, 1, MPI_DOUBLE_PRECISION, mod(rank + ranks - 1, ranks), tag, &
                      comm, MPI_STATUS_IGNORE, ierr)
    if (fault == 'early_exit' .and. rank == 2 .and. step == 4) exit
    if (fault == 'lone_barrier' .and. rank == 0 .and. step == 4) then
      call MPI_Barrier(MPI_COMM_WORLD, ierr)
    end if
    call MPI_Allreduce(halo, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, comm, ierr)
  end do
  call MPI_Finalize(ierr)
end program
