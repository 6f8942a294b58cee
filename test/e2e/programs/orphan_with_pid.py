"""orphan_with_pid.py PID: a rank that leaves an orphan with that pid, in a group of its own."""
import os
import signal
import sys
from pathlib import Path

WANTED = int(sys.argv[1])

if os.fork() == 0:
    while True:  # another process may get there first
        Path("/proc/sys/kernel/ns_last_pid").write_text(str(WANTED - 1))  # the test cluster's own
        child = os.posix_spawnp("sleep", ["sleep", "600"], os.environ, setsid=True)
        if child == WANTED:
            os._exit(0)
        os.kill(child, signal.SIGKILL)
        os.wait()
assert os.wait()[1] == 0
print("ready", flush=True)
signal.pause()
