"""A rank whose DataLoader passes its batches through named files in /dev/shm."""
import signal

import torch
from torch.utils.data import DataLoader

torch.multiprocessing.set_sharing_strategy("file_system")
batches = list(DataLoader(torch.arange(8), num_workers=1))
print("ready", flush=True)
signal.pause()
