"""bad_bytes.py pmi|pmix KIND COMMAND...: misbehaves on one of this rank's own connections, checks
that it is dropped, and then runs the command."""
import os
import socket
import struct
import sys

target, kind, *command = sys.argv[1:]
if target == "pmi":
    connection = socket.socket(fileno=int(os.environ["PMI_FD"]))
    samples = {"truncated": b"cmd=init pmi_ver", "oversized": b"cmd=put value=" + b"x" * 2**22}
else:
    port = int(os.environ["PMIX_SERVER_URI41"].rpartition(":")[2])
    connection = socket.create_connection(("127.0.0.1", port))
    samples = {"truncated": struct.pack("=iIQ", -1, 0, 100) + b"half",
               "oversized": struct.pack("=iIQ", -1, 0, 2**31) + b"x" * 2**22}
samples["stray"] = bytes(range(255, -1, -1)) * 4

connection.settimeout(60)
try:
    while kind == "unread":
        connection.sendall(b"cmd=get_maxes\n" * 1000)
    connection.sendall(samples[kind])
    if kind == "truncated":
        connection.shutdown(socket.SHUT_WR)
    while connection.recv(4096):
        pass
except (BrokenPipeError, ConnectionResetError):
    pass
os.execvp(command[0], command)
