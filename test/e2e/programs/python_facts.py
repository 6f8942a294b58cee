"""Prints what a Python rank can see of how it was started, but for what differs between jobs."""
import ctypes
import gc
import json
import os
import re
import resource
import sys
from pathlib import Path

import heavy

libc = ctypes.CDLL(None)
libc.getenv.restype = ctypes.c_char_p
death_signal = ctypes.c_int()
libc.prctl(2, ctypes.byref(death_signal))
pmi = int(os.environ["PMI_FD"])
os.write(pmi, b"cmd=init pmi_version=1 pmi_subversion=1\n")
greeting = os.read(pmi, 1000).decode()
os.write(pmi, b"cmd=finalize\n")
os.read(pmi, 1000)
os.write(heavy.ERRORS, b"to a copy of stderr\n")
tree = os.environ["CONVENE_JOB"].partition(".")[0]

print(json.dumps({
    "is_forked": heavy.IMPORTED_BY != os.getpid(),
    "rank": os.environ["RANK"],
    "variables": {name: "of the job" if tree in value or re.search("PORT|COORDINATOR", name)
                  else value for name, value in os.environ.items()},
    "libc_agrees": all(libc.getenv(name) == value for name, value in os.environb.items()),
    "input": sys.stdin.read(),
    "streams": [(each.seekable(), each.line_buffering) for each in (sys.stdout, sys.stderr)],
    "descriptors": {number: os.get_inheritable(number) for number in range(100)
                    if os.path.exists(f"/proc/self/fd/{number}")},
    "file": heavy.SOURCE.read(4).decode(),
    "pmi": greeting,
    "parent": Path(f"/proc/{os.getppid()}/comm").read_text(),
    "leads_group": os.getpgrp() == os.getpid(),
    "death_signal": death_signal.value,
    "status": re.findall(r"(?m)^(?:Name|Umask|Sig[BIC]\w+|Cpus_allowed|Threads):.*",
                         Path("/proc/self/status").read_text()),
    "limits": list(map(resource.getrlimit, [resource.RLIMIT_NOFILE, resource.RLIMIT_STACK])),
    "job_mark": resource.getrlimit(10)[0] - (os.getppid() << 32),
    "directory": os.getcwd(),
    "collector": [gc.isenabled(), gc.get_threshold()],
}))
