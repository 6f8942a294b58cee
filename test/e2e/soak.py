"""Runs many jobs, each with a fault chosen at random, and checks how they end and what they leave.

    CONVENE_PREFIX=DIR contrib/testnet 3 /usr/bin/python3 test/e2e/soak.py [--jobs N] [--seed N]

Job K of seed S is the same as job 0 of seed S+K, so a failure can be run again by itself.
"""
import argparse
import collections
import contextlib
import os
import random
import signal
import sys
import tempfile
import time
from pathlib import Path

import faults
import harness
from faults import signal_all
from harness import HOSTS, HOST_LIST, Background, pids_of, succeeds, wait_until

FINISH = "join,fence,say:ready,fence,finalize"
STAY = "join,fence,say:ready,hang"
POOL = "soak"


class Trial:
    """One job. Each of the methods in FAULTS starts it and gives the statuses that are right."""

    def __init__(self, seed, programs, bystanders):
        self.random = random.Random(seed)
        self.bystanders = bystanders
        self.front = self.random.choice(faults.FRONTS)
        self.program = programs[self.front]
        self.hosts = HOSTS[:self.random.randint(1, 3)]
        self.size = len(self.hosts) * self.random.randint(1, 2)
        self.fault = self.random.choice(FAULTS)
        self.on_pool = self.fault not in HURT_DAEMONS and self.random.random() < 0.3

    def start(self, script, one_ranks_script=None):
        place = (("--pool", POOL) if self.on_pool else
                 ("-H", ",".join(self.hosts), "--fanout", self.random.choice([1, 16])))
        scripts = [script]
        if one_ranks_script:
            scripts.append(f"{self.random.randrange(self.size)}={one_ranks_script}")
        self.job = Background("run", *place, "-n", self.size, self.program, *scripts)

    def await_moment(self):
        """Often in the middle of the start."""
        if self.random.random() < 0.3:
            self.job.await_output("ready", self.size)
        time.sleep(self.random.uniform(0, 0.02))

    def find(self, *names, host=None):
        return [pid for pid in pids_of(*names, host=host) if pid not in self.bystanders]

    def strike(self, name, number):
        host = None if self.on_pool else self.random.choice(self.hosts)
        # A rank has the daemon's name too, until it runs its program. The daemon is older.
        choose = min if name == "convened" else self.random.choice
        signal_all([choose(wait_until(lambda: self.find(name, host=host), name))], number)

    def runs_on_a_copy(self):
        for pid in self.find("convened"):
            with contextlib.suppress(OSError):
                if b"--copy-of" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return True
        return False

    def nothing(self):
        self.start(FINISH)
        return {0}

    def rank_ends(self):
        code = self.random.randint(1, 98)
        before = self.random.choice(["", "join,", "join,fence,"])
        step = self.random.choice(["exit", "abort"] if before else ["exit"])
        self.start(STAY, f"{before}{step}:{code}")
        return {code}

    def rank_leaves(self):
        self.start(FINISH, self.random.choice(["exit:0", "join,fence,exit:0"]))
        return {125 if self.size > 1 else 0}

    def rank_is_killed(self):
        number = self.random.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGUSR1])
        self.start(STAY)
        self.await_moment()
        self.strike("scripted", number)
        return {128 + number}

    def launcher_is_signalled(self):
        number = self.random.choice([signal.SIGKILL, signal.SIGTERM, signal.SIGINT, signal.SIGHUP])
        self.start(STAY)
        self.await_moment()
        self.job.signal(number)
        return {128 + number, -number}  # a shell shows both alike

    def launcher_is_suspended(self):
        self.start(FINISH)
        time.sleep(self.random.uniform(0, 0.03))
        self.job.signal(signal.SIGTSTP)
        time.sleep(self.random.choice([0, self.random.uniform(0, 0.02)]))
        self.job.signal(signal.SIGCONT)
        return {0}

    def daemon_is_killed(self):
        self.start(STAY)
        self.await_moment()
        self.strike(self.random.choice(["convened", "convene-warden"]), signal.SIGKILL)
        # A daemon that dies before it has called in is taken for a broken installation, so a copy
        # of convene is sent to its host, and the job starts after all.
        wait_until(lambda: self.job.process.poll() is not None or self.runs_on_a_copy())
        if self.job.process.poll() is not None:
            return {125}
        self.job.await_output("ready", self.size)
        self.job.signal(signal.SIGTERM)
        return {128 + signal.SIGTERM}

    def daemon_is_told_to_stop(self):
        self.start(STAY)
        self.job.await_output("ready", self.size)
        self.strike("convened", signal.SIGTERM)
        return {125}

    def everything_is_killed(self):
        self.start(STAY)
        self.job.await_output("ready", self.size)
        victims = self.find(*faults.OWN_PROGRAMS)
        signal_all(victims, signal.SIGSTOP)
        signal_all(victims, signal.SIGKILL)
        wait_until(lambda: not self.find("convened", "scripted"), "the ranks to die")
        succeeds(harness.run("-H", HOST_LIST, "--ppn", 1, "true"))
        return {-signal.SIGKILL}


HURT_DAEMONS = [Trial.daemon_is_killed, Trial.daemon_is_told_to_stop, Trial.everything_is_killed]
FAULTS = [Trial.nothing, Trial.rank_ends, Trial.rank_leaves, Trial.rank_is_killed,
          Trial.launcher_is_signalled, Trial.launcher_is_suspended, *HURT_DAEMONS]


def holdings():
    """The cluster's processes and files, and how many descriptors the pool's daemons have."""
    found = set(harness.processes().items())
    try:
        for entry in harness.shared_memory():
            found.update([entry, *entry.glob("*")])
        for pid in pids_of("convened"):  # so that fewer descriptors make a subset
            found.update((pid, count) for count in range(len(os.listdir(f"/proc/{pid}/fd"))))
    except FileNotFoundError as error:
        found.add(error.filename)
    return found


def try_one(trial, at_rest):
    right = trial.fault(trial)
    status = trial.job.wait()
    assert status in right, f"status {status}, not {right}: {trial.job.stderr}"
    if status == 0:
        assert not trial.job.stderr, trial.job.stderr
    try:
        wait_until(lambda: holdings() <= at_rest, timeout=20)
    except AssertionError:
        raise AssertionError(f"left behind: {holdings() - at_rest}") from None


def soak(jobs, first_seed):
    programs = {front: faults.scripted(front) for front in faults.FRONTS}
    succeeds(harness.convene("up", "--name", POOL, "-H", ",".join(f"{host}:2" for host in HOSTS),
                             stdout=None))
    tally = collections.Counter()
    try:
        harness.await_recorder()
        at_rest, bystanders = holdings(), set(harness.processes())
        for seed in range(first_seed, first_seed + jobs):
            trial = Trial(seed, programs, bystanders)
            try:
                try_one(trial, at_rest)
            except Exception as error:
                raise AssertionError(
                    f"--seed {seed} --jobs 1 ({trial.fault.__name__}, {trial.front}, {trial.size} "
                    f"ranks on {POOL if trial.on_pool else trial.hosts}): {error}") from error
            tally[trial.fault.__name__] += 1
    finally:
        harness.convene("down", POOL)
    return tally


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for ignored in (signal.SIGINT, signal.SIGHUP):  # under nohup, jobs would ignore them too
        signal.signal(ignored, lambda number, _: sys.exit(128 + number))
    with tempfile.TemporaryDirectory() as directory:
        os.environ["XDG_STATE_HOME"] = str(Path(directory) / "state")
        for fault, count in sorted(soak(options.jobs, options.seed).items()):
            print(f"{count:6} {fault}")
