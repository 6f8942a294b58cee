"""Runs many jobs on one pool, with random detaches, attaches and kills, and checks every status.

  CONVENE_PREFIX=DIR contrib/testnet 3 /usr/bin/python3 test/e2e/pool_soak.py [--jobs N] [--seed N]

Job K of seed S is the same as job 0 of seed S+K, though its neighbours in the queue are not.
"""
import argparse
import collections
import os
import random
import signal
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor

from harness import HOSTS, Background, convene, succeeds, wait_until
from pools import detach, status_of

POOL = "soak"
AT_ONCE = 6
KILLED = 128 + signal.SIGTERM


class Trial:
    """A job that prints one line in each attempt, and then exits with `code` or stays."""

    def __init__(self, seed):
        self.random = choose = random.Random(seed)
        self.name = f"job{seed}"
        self.is_detached = choose.random() < 0.6
        self.ending = choose.choice(["exit", "exit", "exit", "kill", "late kill"] +
                                    ([] if self.is_detached else ["launcher killed"]))
        self.code = choose.choice([0, choose.randint(1, 98)])
        self.restarts = choose.choice([0, 0, 1])
        self.indices = choose.choice([0, 0, 3])

    def start(self):
        last = f"exit {self.code}" if self.ending in ("exit", "late kill") else "exec sleep 600"
        words = ["--pool", POOL, "--name", self.name, "-n", self.random.randint(1, 3),
                 "--max-restarts", self.restarts,
                 *(["--array", f"1-{self.indices}"] if self.indices else []),
                 "sh", "-c", f"[ $CONVENE_RANK = 0 ] || exit 0; echo line; {last}"]
        if self.is_detached:
            detach(*words)
            return None
        launcher = Background("run", *words)
        wait_until(lambda: convene("status", self.name).returncode == 0, "the job to be listed")
        return launcher

    def run(self):
        launcher = self.start()
        follower = None
        if self.is_detached and self.random.random() < 0.5:
            follower = Background("attach", self.name)
        time.sleep(self.random.uniform(0, 0.02))
        if follower and self.random.random() < 0.3:
            follower.signal(signal.SIGKILL)  # which the job must not notice
            follower.wait()
            follower = None
        if self.ending == "launcher killed":
            launcher.signal(signal.SIGKILL)
            launcher.wait()
            status = convene("wait", self.name).returncode
            assert status != 0, "a job whose launcher was killed passes for a success"
            return
        if self.ending != "exit":
            convene("kill", self.name)

        watchers = [("run", launcher), ("attach", follower)]
        told = {"wait": convene("wait", self.name).returncode,
                "status": status_of(self.name)["exit_status"],
                **{who: job.wait() for who, job in watchers if job}}
        right = {"exit": {self.code}, "kill": {KILLED}}.get(self.ending, {self.code, KILLED})
        assert len(set(told.values())) == 1 and told["wait"] in right, f"{told}, not {right}"
        if self.ending == "exit":
            lines = "line\n" * max(self.indices, 1) * (1 + (self.restarts if self.code else 0))
            assert (launcher or follower or convene("logs", self.name)).stdout == lines


def try_one(seed):
    trial = Trial(seed)
    try:
        trial.run()
    except Exception as error:
        raise AssertionError(f"--seed {seed} --jobs 1 ({vars(trial)}): {error}") from error
    return trial.ending


def soak(jobs, first_seed):
    succeeds(convene("up", "--name", POOL, "-H", ",".join(f"{host}:3" for host in HOSTS),
                     stdout=None))
    threads = ThreadPoolExecutor(AT_ONCE)
    try:
        return collections.Counter(threads.map(try_one, range(first_seed, first_seed + jobs)))
    finally:
        threads.shutdown(cancel_futures=True)
        convene("down", POOL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_STATE_HOME"] = directory
        for ending, count in sorted(soak(options.jobs, options.seed).items()):
            print(f"{count:6} {ending}")
