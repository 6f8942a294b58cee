"""Programs for mpi4py, faulty and healthy. The argument names the one to run."""
import queue
import sys
import time

from mpi4py import MPI

world = MPI.COMM_WORLD
rank = world.Get_rank()


def work(amount: int) -> int:
    return sum(number * number for number in range(amount))


def lone_gather() -> None:
    if rank == 0:
        print(world.gather(rank))
    world.Barrier()


def empty_queue() -> None:
    results: queue.Queue[int] = queue.Queue()
    if rank != 3:
        results.put(rank)
    world.allgather(results.get())


def lost_reply() -> None:
    """A worker swallows an exception, and so never answers."""
    if rank == 0:
        for worker in range(1, world.size):
            world.send(worker - 2, dest=worker)
        print([world.recv(source=worker) for worker in range(1, world.size)])
    else:
        try:
            world.send(1 / world.recv(source=0), dest=0)
        except ZeroDivisionError:
            time.sleep(3600)
    world.Barrier()


def task_farm() -> None:
    status = MPI.Status()
    while rank == 0:
        world.recv(status=status)
        world.send(300_000, dest=status.source)
    while True:
        world.send(None, dest=0)
        work(world.recv(source=0))


def sums() -> None:
    while True:
        world.allreduce(work(100_000))


print("ready", flush=True)
globals()[sys.argv[1]]()
