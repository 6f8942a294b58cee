"""first_step.py [crash]: says when it has done one all-reduce, for test/bench/training.py.

With `crash`, rank 0 of the first attempt then dies while the others go on.
"""
import os
import signal
import sys
import time

import torch
import torch.distributed as dist


def tell(word):
    os.write(1, f"{word} {time.monotonic()}\n".encode())


dist.init_process_group("gloo")
total = torch.ones(1)
dist.all_reduce(total)
assert total.item() == dist.get_world_size()
tell("reduced")
if sys.argv[1:] == ["crash"] and os.environ["TORCHELASTIC_RESTART_COUNT"] == "0":
    dist.barrier()
    if dist.get_rank() == 0:
        tell("crashed")
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(600)
dist.destroy_process_group()
