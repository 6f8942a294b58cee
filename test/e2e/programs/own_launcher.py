"""own_launcher.py CONVENED: a launcher written from docs/internals/daemon.md alone."""
import socket
import struct
import subprocess
import sys

import msgpack

HEADER = struct.Struct("<4sBBHIII")
ours, theirs = socket.socketpair()
root = subprocess.Popen([sys.argv[1], "--root"], stdin=theirs)
frames = ours.makefile("rb")


def send(kind, message):
    payload = msgpack.packb(message)
    ours.sendall(HEADER.pack(b"CNVN", 1, 1 if kind == 1 else 2, kind, 0, 1, len(payload)) + payload)


send(1, {"version": 1, "role": 1})
send(32, {"hosts": [{"name": "node0", "slots": 1}, {"name": "node1", "slots": 1}],
          "launcher": "ssh"})
script = "hostname; [ $CONVENE_RANK = 0 ] || exit 3"
send(35, {"spec": {"programs": [{"argv": ["sh", "-c", script], "count": 2}], "keep_going": True,
                   "env": ["PATH=/usr/bin:/bin"], "directory": "/"}})
while True:
    _, _, _, kind, _, _, length = HEADER.unpack(frames.read(HEADER.size))
    event = msgpack.unpackb(frames.read(length))
    if kind == 50:
        print(event["data"].decode(), end="")
        send(39, {"job": event["job"], "host": event["host"], "bytes": len(event["data"])})
    elif kind == 55:
        print("cause: {kind} {status} {message}".format(**event["job"]["cause"]))
        break
send(34, {})
sys.exit(root.wait())
