"""train.py STEPS PAUSE: trains a small model on all ranks, from the checkpoint in this directory.

Rank 0 prints "step N" after each step, and at the end the weights.
"""
import os
import sys
import time

import torch
import torch.distributed as dist

dist.init_process_group("gloo")
rank = dist.get_rank()
state = torch.load("checkpoint") if os.path.exists("checkpoint") else {
    "step": 0, "weights": torch.zeros(8)}
for step in range(state["step"], int(sys.argv[1])):
    batch = torch.randn(16, 8, generator=torch.Generator().manual_seed(step * 100 + rank))
    weights = state["weights"].requires_grad_()
    [gradient] = torch.autograd.grad(((batch @ weights - batch.sum(1)) ** 2).mean(), weights)
    dist.all_reduce(gradient)
    state = {"step": step + 1, "weights": weights.detach() - 0.001 * gradient}
    if rank == 0:
        torch.save(state, "checkpoint.new")
        os.rename("checkpoint.new", "checkpoint")
        print("step", step, flush=True)
    time.sleep(float(sys.argv[2]))
if rank == 0:
    print("weights", state["weights"].tolist(), flush=True)
dist.destroy_process_group()
