"""Uses all of the default store, and prints what it answers. Rank 0 has exited by then."""
import os
import sys
import time
from datetime import timedelta
from pathlib import Path

import torch.distributed as dist

dist.init_process_group("gloo")
default = dist.distributed_c10d._get_default_store()
if dist.get_rank() == 0:
    default.set("farewell", "from 0")
    default.check(["farewell"])
    Path("rank0").write_text(str(os.getpid()))
    sys.exit()
while not (pid := Path("rank0").exists() and Path("rank0").read_text()) or Path(
        f"/proc/{pid}/cwd").exists():
    time.sleep(0.02)
print(default.get("farewell"))


def answers(store):
    def outcome(call, *arguments, **options):
        try:
            return call(*arguments, **options)
        except dist.DistError as error:
            return type(error).__name__

    moment = timedelta(milliseconds=20)
    keys = store.num_keys()
    return [
        store.set("a", "1"), store.get("a"), store.set("empty", ""), store.get("empty"),
        store.add("a", 4), store.add("new", -2), store.append("a", "x"), store.get("a"),
        store.compare_set("c", "no", "1"), store.check(["c"]), store.compare_set("c", "", "2"),
        store.compare_set("c", "no", "3"), store.compare_set("c", "2", "4"),
        store.multi_set(["m", "n"], ["5", "6" * 5_000_000]),
        [len(value) for value in store.multi_get(["m", "n"])], store.num_keys() - keys,
        store.delete_key("n"), store.delete_key("n"), store.check(["a", "m"]), store.check(["n"]),
        outcome(store.wait, ["a", "n"], moment), store.wait(["a", "m"]),
        store.queue_push("q", "7"), store.queue_push("q", "8"), store.queue_len("q"),
        store.check(["q"]), store.queue_pop("q"), store.queue_pop("q"), store.queue_len("q"),
        outcome(store.queue_pop, "q", block=False), {"a", "m"} <= set(store.list_keys()),
        store.barrier("alone", 1), outcome(store.barrier, "two", 2, moment),
        store.barrier("two", 2)]


ours = answers(dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])))
theirs = answers(dist.TCPStore("127.0.0.1", 0, is_master=True))
print("the same" if ours == theirs else f"{ours}\n{theirs}")
