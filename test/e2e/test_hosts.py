"""Host lists, hostfiles, and the allocations that are only variables and files."""
import codecs
from pathlib import Path

import pytest

from harness import CONVENE, HOST_LIST, execute, in_cluster, run, succeeds
from placing import MPIEXEC, TWO_SOCKETS, WHERE, by_rank, planned, refusal, script

CLEAN = "node1 slots=2\nnode2\n"


def hostfile(contents):
    Path("hosts").write_bytes(contents if isinstance(contents, bytes) else contents.encode())
    return "--hostfile", "hosts"


@pytest.mark.parametrize("text, hosts", [
    ("a\n", "a"),
    ("a:2\nb\n", "a a b"),
    ("a slots=2\n", "a a"),
    ("a slots=2 max_slots=4\n", "a a"),
    ("a\na\nb\n", "a a b"),
    ("user@a\n", "a"),
    ("n[01-04]\n", "n01 n02 n03 n04"),
    ("2001:db8::1\n[2001:db8::2]:2\n", "2001:db8::1 2001:db8::2 2001:db8::2"),
])
def test_every_dialect_is_read(text, hosts):
    assert planned("host", *hostfile(text)) == hosts.split()


@pytest.mark.parametrize("saved", [
    CLEAN.replace("\n", "\r\n"),
    codecs.BOM_UTF8 + CLEAN.encode(),
    CLEAN.replace("\n", "\r\n").encode("utf-16"),
    CLEAN.replace(" ", "\t"),
    CLEAN.replace(" ", "\u00a0"),
    "# caf\xe9\n\n  node1 slots=2  # big\n\nnode2#small",
], ids=["crlf", "bom", "utf-16", "tabs", "no-break-space", "comments"])
def test_a_hostfile_reads_the_same_however_it_was_saved(saved):
    assert planned("host", *hostfile(saved)) == ["node1", "node1", "node2"]


@pytest.mark.parametrize("line, word", [("b slots=2 fast", "fast"), ("b slots=two", "slots=two"),
                                        ("b:x", "b:x"), ("b c", "c"), ("b port=22", "port=22"),
                                        ("b:2 ifhn=b-ib", "ifhn=b-ib"), ("^b", "^b")])
def test_a_bad_line_is_named(line, word):
    message = refusal(run(*hostfile(f"a\n\n{line}\n"), "true"))
    assert "hosts:3: " in message and f"'{word}'" in message


@pytest.mark.parametrize("saved", [CLEAN.encode("utf-16-be"), "a # caf\xe9".encode("latin-1")])
def test_a_file_without_a_byte_order_mark_must_be_utf_8(saved):
    assert "line 1 is not text in UTF-8" in refusal(run(*hostfile(saved), "true"))


def test_a_hostfile_that_is_missing_or_endless_is_refused():
    assert "hostfile absent: No such file" in refusal(run("--hostfile", "absent", "true"))
    assert "larger than 64 MiB" in refusal(run("--hostfile", "/dev/zero", "true"))


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "a;b", "$(b)", "me@-x", "-x@a"])
def test_a_dangerous_name_never_reaches_ssh(name):
    rsh = script("rsh", f"touch {Path.cwd()}/reached")
    for hosts in (["--hosts", f"node1,{name}"], hostfile(f"node1\n{name}\n")):
        assert "is not a" in refusal(run("--rsh", rsh, *hosts, "true"))
    assert not Path("reached").exists()


def test_a_huge_range_is_refused_and_a_large_one_is_placed():
    assert "limit of 1048576 hosts" in refusal(run("-H", "n[1-99999999999]", "true"))
    shown = succeeds(run("--dry-run", "-H", "n[0-99999]", "true"))
    assert shown.splitlines() == [f"n{rank}: rank {rank}" for rank in range(100000)]


@pytest.mark.parametrize("options, hosts", [
    ("-H a,b,c -n 7", "aaabbcc"),
    ("-H a:3,b:3 -n 4", "aaab"),
    ("-H a:1,b:2 -n 6", "aabbbb"),
    ("-H a:4,b:4,c:4 -N 2 -n 4", "aabb"),
    ("-H a,b,c --exclude a -N 1 -n 2", "bb"),
    ("-H a,b --exclude=", "ab"),
    ("-H a:9,b --ppn 2", "aabb"),
    ("-H a,b --map-by node -n 5", "ababa"),
    ("-H a:2,b:2 -n 1 true :", "aabb"),
    ("-H b -n 2 true : -H a,b", "bbab"),
])
def test_ranks_are_dealt_to_hosts(options, hosts):
    assert planned("host", *options.split()) == list(hosts)


def test_local_ranks_count_within_a_host():
    assert planned("local_rank", "-H", "a,b", "--map-by", "node", "-n", 4) == [0, 0, 1, 1]


def test_a_list_picks_from_a_hostfile():
    assert planned("host", *hostfile(CLEAN), "-H", "node1") == ["node1", "node1"]
    assert "node9 is not in it" in refusal(run(*hostfile(CLEAN), "-H", "node9", "true"))


@pytest.mark.parametrize("options, message", [
    ("-H a,b -N 3", "-N asks for 3 hosts, but there are only 2"),
    ("-H a,b --ppn 2 -n 5", "5 ranks were asked for, but at 2 per host there is room for only 4"),
    ("-H node0 --exclude localhost", "--exclude leaves no host"),
    ("--hostfile hosts -n 4", "max_slots allow only 3"),
    ("--launcher slurm", "needs an allocation"),
])
def test_what_cannot_be_placed_says_why(options, message):
    hostfile("a slots=2 max_slots=3")
    assert message in refusal(run(*options.split(), "true"))


def test_an_exclusion_that_matches_nothing_is_named():
    result = run("--dry-run", "-H", "a,b,node0", "--exclude", "B,bb,localhost", "true")
    assert (result.returncode, result.stdout) == (0, "a: rank 0\n")
    assert result.stderr == "convene: --exclude names bb, which is not among the hosts\n"


def test_a_hostfile_may_be_a_pipe_even_where_the_hosts_count_the_ranks():
    shown = execute(MPIEXEC, "--dry-run", "--hostfile", "/dev/stdin", "--npersocket", 1, "true",
                    input="node0\n", env=TWO_SOCKETS)
    assert succeeds(shown).startswith("node0: ranks 0-1\n")


def test_a_dry_run_contacts_no_host():
    rsh = script("rsh", f"touch {Path.cwd()}/reached")
    shown = succeeds(run("--dry-run", "--rsh", rsh, "-H", "node1:2,node2", "touch", "reached"))
    assert shown == "node1: ranks 0-1\nnode2: rank 2\n"
    assert not Path("reached").exists()


def test_ranks_run_where_the_hostfile_says():
    output = succeeds(run(*hostfile("root@node2 slots=2\r\nnode0\r\nnode1\r\n"), *WHERE))
    assert by_rank(output) == ["node2", "node2", "node0", "node1"]


@pytest.mark.parametrize("name", ["localhost", "127.0.0.1", "::1", "NODE0", "10.213.0.1"])
def test_any_name_of_this_host_needs_no_ssh(name):
    assert succeeds(run("--rsh", "false", "-H", name, "hostname")) == "node0\n"


@pytest.mark.parametrize("path, line", [
    ("/etc/hosts", "10.213.0.1 node0.example.org"),
    ("/etc/resolv.conf", "search example.org elsewhere.example"),
])
def test_this_host_has_its_own_domain_and_no_other(path, line):
    launch = f"{CONVENE} run --rsh false -H"
    result = in_cluster(1, "sh", "-c", f"echo {line} >>{path}; {launch} node0.example.org hostname;"
                        f"{launch} node0.elsewhere.example hostname")
    assert result.stdout == "node0\n"
    assert result.returncode == 125 and "node0.elsewhere.example" in result.stderr


@pytest.mark.parametrize("variable, text", [
    ("PBS_NODEFILE", "node1\nnode1\nnode2\n"),
    ("LSB_DJOB_HOSTFILE", "node1\nnode1\nnode2\n"),
    ("PE_HOSTFILE", "node1 2 all.q@node1 UNDEFINED\nnode2 1 all.q@node2 0,0:0,1\n"),
])
def test_a_scheduler_gives_the_hosts(variable, text):
    hostfile(text)
    assert by_rank(succeeds(run(*WHERE, env={variable: "hosts"}))) == ["node1", "node1", "node2"]
    assert f"${variable}: cannot read" in refusal(run("true", env={variable: "absent"}))
    assert planned("host", "-H", "other", env={variable: "absent"}) == ["other"]


def test_hosts_that_resolve_their_own_names_to_loopback_connect():
    prepare = script("prepare", """
        for host in node0 node1 node2; do
          sed "s/.* $host$/127.0.1.1 $host/" /etc/hosts >$host.hosts
          ssh $host mount --bind "$PWD/$host.hosts" /etc/hosts || exit
        done
        exec "$@" """)
    output = succeeds(in_cluster(3, prepare, CONVENE, "run", "-H", HOST_LIST, "--fanout", 1, "sh",
                                 "-c", "echo $RANK $(hostname -i) $MASTER_ADDR"))
    assert by_rank(output) == ["127.0.1.1 10.213.0.1"] * 3
