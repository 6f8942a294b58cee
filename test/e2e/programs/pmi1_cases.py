"""pmi1_cases.py CASE: a rank that speaks PMI-1 by hand, and prints "ok"."""
import os
import select
import socket
import sys
import threading

RANK, SIZE = int(os.environ["PMI_RANK"]), int(os.environ["PMI_SIZE"])
server = socket.socket(fileno=int(os.environ["PMI_FD"]))
replies = server.makefile()


def call(request):
    server.sendall(f"cmd={request}\n".encode())
    return replies.readline()


def value_of(rank):
    return f"value-{rank}-" * 40


def get(rank):
    return f"get kvsname=job key=key-{rank}"


def reply_to_get(rank):
    return f"cmd=get_result rc=0 value={value_of(rank)}\n"


def fetch_all(rounds):
    for rank in list(range(SIZE)) * rounds:
        assert call(get(rank)) == reply_to_get(rank)


def finish():
    assert call("barrier_in") == "cmd=barrier_out rc=0\n"
    assert call("finalize") == "cmd=finalize_ack rc=0\n"


def one_at_a_time():
    fetch_all(600 // SIZE)
    finish()


def never_stops():
    """Until rank 0 is through, the others go on asking, and must not shut it out."""
    if RANK == 0:
        fetch_all(3)
        call("put kvsname=job key=through value=yes")
    while "value=yes" not in call("get kvsname=job key=through"):
        pass
    finish()


def without_waiting():
    """More requests and replies than the socket holds."""
    ranks = list(range(SIZE)) * 5000
    requests = "".join(f"cmd={get(rank)}\n" for rank in ranks).encode()
    threading.Thread(target=server.sendall, args=[requests]).start()
    assert all(replies.readline() == reply_to_get(rank) for rank in ranks)
    finish()


def byte_by_byte():
    fetch_all(10)
    for byte in f"cmd={get(0)}\n".encode():
        server.sendall(bytes([byte]))
    assert replies.readline() == reply_to_get(0)
    finish()


def polls_before_writing():
    """The kernel counts each unread request as far more than its bytes."""
    for request in ["barrier_in"] * 200 + ["get_maxes"] * 200:
        assert select.select([], [server], [], 30)[1], "the socket has no room"
        assert " rc=0" in call(request)
    finish()


def half_close():
    """The end of the stream comes with the last request, and the daemon must see both."""
    fetch_all(10)
    server.sendall(b"cmd=finalize\n")
    server.shutdown(socket.SHUT_WR)
    assert replies.read() == "cmd=finalize_ack rc=0\n"


call("init pmi_version=1 pmi_subversion=1")
call(f"put kvsname=job key=key-{RANK} value={value_of(RANK)}")
call("barrier_in")
globals()[sys.argv[1]]()
print("ok")
