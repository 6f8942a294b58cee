"""A rank in the middle of MPI_Init: it holds segments that it has not yet unlinked."""
import mmap
import os
import signal


def create(name):
    fd = os.open(f"/dev/shm/{name}", os.O_RDWR | os.O_CREAT, 0o600)
    os.ftruncate(fd, mmap.PAGESIZE)
    return fd


mappings = [mmap.mmap(create(name), 0) for name in ("mpich_shar_tmpMapped", "ucx_shm_posix_beef")]
os.closerange(3, 20)
create("ucx_shm_posix_abcd")
create("results")
print("ready", flush=True)
signal.pause()
