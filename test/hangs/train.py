"""Data-parallel training with PyTorch. The argument names its fault, if it has one."""
import sys
import time

import torch  # type: ignore
import torch.distributed as dist  # type: ignore


def load_batch(step: int) -> "torch.Tensor":
    if fault == "stuck_loader" and rank == 1 and step == 3:
        time.sleep(3600)
    if fault == "slow_loader" and rank == 3:
        time.sleep(0.5)
    return torch.randn(64, 256)


def log_loss(loss: "torch.Tensor") -> None:
    total = loss.detach()
    dist.all_reduce(total, group=metrics)
    print(total.item())


fault = sys.argv[1]
dist.init_process_group("gloo")
rank = dist.get_rank()
metrics = dist.new_group()
model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(256, 256))
print("ready", flush=True)
for step in range(sys.maxsize):
    loss = model(load_batch(step)).square().mean()
    loss.backward()
    if fault == "lone_logging" and rank == 0 and step == 3:
        log_loss(loss)
