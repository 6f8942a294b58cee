"""bad_batch.py sleep|raise: rank 1 does that as it loads its second batch."""
import sys
import time

import torch
import torch.distributed as dist


def load_batch(step):
    if step == 1 and dist.get_rank() == 1:
        if sys.argv[1] == "raise":
            raise ValueError("batch 1 is damaged")
        time.sleep(3600)  # sleep
    return torch.ones(1)


dist.init_process_group("gloo")
try:
    for step in range(2):
        dist.all_reduce(load_batch(step))
        print("ready")
finally:
    is_guilty = dist.get_rank() == 1
    dist.destroy_process_group()
    time.sleep(1 if is_guilty else 0)  # so that the others surely end first
