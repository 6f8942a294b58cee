"""container.py SPEC: becomes a container's first process. The caller has made the namespaces."""
import ctypes
import json
import os
import signal
import socket
import sys
from pathlib import Path

READ_ONLY, REMOUNT, BIND, RECURSIVE = 1, 32, 4096, 16384
spec = json.loads(sys.argv[1])
root = Path(spec["root"])
libc = ctypes.CDLL(None, use_errno=True)


def mount(source, target, kind, flags):
    if libc.mount(source.encode(), bytes(target), kind, ctypes.c_ulong(flags), None) != 0:
        raise OSError(ctypes.get_errno(), f"cannot mount {source} on {target}")


os.umask(0o022)
for folder in ("proc", "tmp"):
    (root / folder).mkdir(parents=True)
(root / "tmp").chmod(0o1777)
mount("proc", root / "proc", b"proc", 0)
for source, inside, read_only in spec["mounts"]:
    target = root / inside.lstrip("/")
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.mkdir() if os.path.isdir(source) else target.touch()
    mount(source, target, None, BIND | RECURSIVE)
    if read_only:  # a user namespace may not drop the flags that the mount has
        mount(source, target, None, BIND | REMOUNT | READ_ONLY | os.statvfs(source).f_flag & 14)
socket.sethostname(spec["hostname"])
os.chroot(root)
os.chdir("/")
if spec["user"]:
    os.setgroups([])
    os.setgid(spec["user"])
    os.setuid(spec["user"])
for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(ignored_by_python, signal.SIG_DFL)
os.execve(spec["command"][0], spec["command"], spec["env"])
