! An orbit, with a direct-access file and a scratch file. It behaves as steps.h says.
program orbit
  use iso_fortran_env
  implicit none
  real(real64) :: place(2) = [1, 0], speed(2) = [0.0, 1.1], token, earlier(2)
  integer :: step = 0, limit, i, limit_file, track, scratch

  call random_init(.false., .true.)
  call random_number(token)
  write (error_unit, *) 'token', token
  flush (error_unit)
  open (newunit=track, file='track', access='direct', recl=16)
  open (newunit=scratch, status='scratch', form='unformatted')
  write (scratch) place
  do
    open (newunit=limit_file, file='limit', action='read')
    read (limit_file, *) limit
    close (limit_file)
    step = step + 1
    if (step > limit) exit
    do i = 1, 50000
      speed = speed - 1d-5*place/norm2(place)**3
      place = place + 1d-5*speed
    end do
    rewind (scratch)
    read (scratch) earlier
    rewind (scratch)
    write (scratch) place + earlier/2
    write (track, rec=mod(step, 40) + 1) place
    print *, step, place, earlier
    flush (output_unit)
  end do
end program
