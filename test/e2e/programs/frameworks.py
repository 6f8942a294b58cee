"""frameworks.py NAME: uses a framework as its own tutorial does, and prints "RANK SIZE SUM"."""
import sys

import torch


def with_lightning():
    import lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(1, 1)

        def training_step(self, batch):
            return self.layer(batch).sum()

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    trainer = lightning.Trainer(accelerator="cpu", strategy="ddp", devices=1, num_nodes=2,
                                max_steps=1, barebones=True)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(4, 1)))
    total = trainer.strategy.reduce(torch.tensor(trainer.global_rank + 1), reduce_op="sum")
    return trainer.global_rank, trainer.world_size, int(total)


def with_accelerate():
    import accelerate

    accelerator = accelerate.Accelerator(cpu=True)
    total = accelerator.reduce(torch.tensor(accelerator.process_index + 1), "sum")
    return accelerator.process_index, accelerator.num_processes, int(total)


print(*globals()["with_" + sys.argv[1]]())
# Without this, a thread of Gloo may abort the interpreter as it exits, under any launcher.
torch.distributed.destroy_process_group()
