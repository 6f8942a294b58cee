import csv
import itertools
import json
import os
import re
import signal
import xml.etree.ElementTree
from pathlib import Path

import pytest

import harness
from harness import CONVENE, HOST_LIST, HOSTS, Background, convene, succeeds
from traffic import blocked, follower, report_of

BENCH = ("fabric", "bench", "-H", HOST_LIST, "--warmup", 0)
OPS = ["put", "get", "send", "rpc", "fetch-add", "compare-swap"]


def bench(*arguments, **options):
    return convene(*BENCH, *arguments, **options)


def flows_of(result, field="completed"):
    return {(flow["pattern"], flow["from"], flow["to"]): flow[field] for flow in result["flows"]}


def endless(*arguments):
    """A benchmark that has measured something, and would go on for an hour."""
    job = Background(*BENCH, "--json", "--live", "--duration", "1h", "--rate", 200, *arguments)
    job.await_output(" ops/s, p50 ")
    return job


@pytest.mark.quick
def test_a_pair_for_a_duration():
    report = report_of(bench("--op", "put", "--size", "4k", "--pattern", "pair", "--json",
                             "--warmup", "50ms", "--duration", "0.3"))
    [result] = report["results"]
    assert (result["op"], result["size"], report["paths"]) == ("put", 4096, ["tcp on eth0"])
    assert list(flows_of(result)) == [("pair", "node0", "node1")]
    assert result["ops_per_s"] == pytest.approx(result["completed"] / result["seconds"], 1e-3)
    assert result["mb_per_s"] == pytest.approx(result["ops_per_s"] * 4096 / 1e6, 1e-3)
    latencies = [result["latency_us"][name] for name in ("min", "p50", "p99", "p999", "max")]
    assert latencies == sorted(latencies) and latencies[0] > 0


def test_the_bytes_that_are_counted_cross_the_network():
    def received(host):
        [link] = json.loads(succeeds(harness.on(host, "ip", "-s", "-j", "link", "show", "eth0")))
        return link["stats64"]["rx"]["bytes"]

    for op, heavy in {"put": {"node2"}, "send": {"node2"}, "get": {"node1"},
                      "rpc": {"node1", "node2"}}.items():
        before = {host: received(host) for host in HOSTS}
        report_of(bench("--op", op, "--flow", "node1:node2", "--size", "1MB", "--count", 10,
                        "--json"))
        assert {host for host in HOSTS if received(host) - before[host] >= 10e6} == heavy


@pytest.mark.quick
def test_every_operation_and_pattern_at_once():
    [result] = report_of(bench(
        "--op", ",".join(OPS), "--pattern", "pair,both,ping-pong,ring,incast,all-to-all,random",
        "--flow", "2:node1", "--size", 100, "--count", 60, "--json"))["results"]
    flows = flows_of(result)
    assert sum(flows.pop(("random", *ends)) for ends in itertools.permutations(HOSTS, 2)) == 180
    assert flows == {
        **{("alltoall", *ends): 30 for ends in itertools.permutations(HOSTS, 2)},
        **{(pattern, HOSTS[source], HOSTS[target]): 60 for pattern, source, target in [
            ("pair", 0, 1), ("both", 0, 1), ("both", 1, 0), ("pingpong", 0, 1), ("ring", 0, 1),
            ("ring", 1, 2), ("ring", 2, 0), ("incast", 1, 0), ("incast", 2, 0), ("listed", 2, 1)]}}
    assert [op["op"] for op in result["ops"] if op["completed"] > 0] == OPS
    assert (result["completed"], result["failed"], result["unfinished"]) == (960, 0, 0)


@pytest.mark.parametrize("gaps", ["fixed", "poisson"])
def test_an_open_loop_never_runs_ahead_of_its_rate(gaps):
    [result] = report_of(bench("--rate", "1MB/s", "--size", "1kB", "--gaps", gaps, "--count", 300,
                               "--json"))["results"]
    assert result["completed"] == 300 and result["seconds"] > 0.25


def test_a_sweep_as_a_table_as_csv_and_as_a_plot():
    sweep = ("--size", "1k..4k", "--depth", "1,8", "--count", 20)
    table = succeeds(bench(*sweep, "--by-flow", "--plot", "sweep.svg")).splitlines()
    assert table[0] == "put, pair, 3 followers, tcp on eth0; latency in us"
    assert table[1].split() == "OP SIZE DEPTH MB/s OPS/s MIN P50 P99 P99.9 MAX FAILED " \
                               "UNFINISHED".split()
    assert table[2].split()[:3] == ["put", "1KiB", "1"] and "pair node0 > node1" in table[3]
    lines = xml.etree.ElementTree.parse("sweep.svg").findall(".//{*}polyline")
    assert [len(line.get("points").split()) for line in lines] == [3] * 6
    rows = csv.DictReader(succeeds(bench(*sweep, "--csv")).splitlines())
    assert [(row["depth"], row["size"], row["completed"]) for row in rows] == \
        list(itertools.product(["1", "8"], ["1024", "2048", "4096"], ["20"]))


def test_many_followers_on_one_host():
    [result] = report_of(convene(
        "fabric", "bench", "--ppn", 8, "--pattern", "alltoall,random", "--op", ",".join(OPS),
        "--size", 8, "--count", 700, "--warmup", 0, "--json"))["results"]
    assert result["completed"] == 2 * 8 * 700
    assert [flows_of(result)["alltoall", f"node0/{a}", f"node0/{b}"]
            for a, b in itertools.permutations(range(8), 2)] == [100] * 56


def test_a_blocked_pair_fails_only_its_own_flow():
    with blocked("node1", "node2"):
        result = bench("--pattern", "ring", "--count", 50, "--pair-timeout", 2, "--json")
    [step] = report_of(result, 1)["results"]
    assert list(flows_of(step).values()) == [50, 0, 50] and step["failed"] > 0
    assert "convene: from node1 to node2: " in result.stderr


def test_ctrl_c_reports_the_results_so_far():
    job = endless()
    job.signal(signal.SIGINT)
    assert job.wait() == 130
    report = json.loads(job.stdout)
    assert (report["complete"], report["lost"]) == (False, [])
    assert report["results"][0]["completed"] > 0 and not report["results"][0]["complete"]


@pytest.mark.parametrize("fault, rank, status, reason", [
    ("killed", 0, 137, "died"), ("frozen", 1, 1, "sent no heartbeat"), ("daemon", 1, 125, "died")])
def test_a_lost_follower_is_named_and_the_results_so_far_are_reported(fault, rank, status, reason):
    job = endless("--pattern", "ring", "--dead-after", 4 if fault == "frozen" else 60)
    victim = harness.daemon_on(HOSTS[rank]) if fault == "daemon" else follower(rank)
    os.kill(victim, signal.SIGSTOP if fault == "frozen" else signal.SIGKILL)
    assert job.wait() == status, job.stderr
    report = json.loads(job.stdout)
    assert [lost["host"] for lost in report["lost"]] == [HOSTS[rank]]
    assert f"follower rank {rank} on {HOSTS[rank]} {reason}" in job.stderr
    assert not report["ok"] and report["results"][0]["completed"] > 0


def test_a_terminal_gets_a_live_line_and_a_heat_map():
    def shown(arguments):
        command = f"{CONVENE} fabric {arguments} -H node1,node2"
        return harness.execute("script", "-qec", command, "/dev/null", text=False,
                               env={"TERM": "xterm", "NO_COLOR": ""}).stdout.decode()

    assert re.search(r"\r\033\[Kstep 1/1, size 64KiB, .* MB/s.*\r\033\[Kput, pair",
                     shown("bench --duration 0.6 --warmup 0"), re.DOTALL)
    assert re.search(r"node1 +- \033\[38;5;16;48;5;\d+m +[\d.]+ \033\[0m",
                     shown("check --outlier off"))


@pytest.mark.parametrize("arguments, words", [
    ("bench --size 4x", "--size: '4x' is not a whole number of bytes"),
    ("bench --size 2G", "from 1 byte to 1GiB"),
    ("bench --op putt", "--op: 'putt' is not one of put, get"),
    ("bench --pattern star", "--pattern: 'star' is not one of pair"),
    ("bench --flow node1:node7", "--flow: 'node1:node7' is not FROM:TO"),
    ("bench --depth 0", "--depth: '0' is not a depth"),
    ("bench --duration 0", "--duration must be more than 0"),
    ("bench --json --csv", "--json or --csv"),
    ("bench --plot missing/sweep.svg", "--plot: cannot write 'missing/sweep.svg'"),
    ("bench --quorum 4", "--quorum"),
    ("check --min-bandwidth fast", "--min-bandwidth: 'fast' is not a bandwidth"),
    ("check --size 8", "--size")])
def test_a_bad_option_is_refused_before_any_host_is_contacted(arguments, words):
    result = convene("fabric", *arguments.split(), "-H", HOST_LIST,
                     "--rsh", f"sh -c 'touch {Path.cwd()}/contacted'")
    assert result.returncode == 125 and words in result.stderr, result.stderr
    assert not result.stdout and not os.listdir()


def test_ucx_stays_out_of_the_launcher_and_the_daemon():
    for program, has_ucx in [("bin/convene", False), ("bin/convened", False),
                             ("libexec/convene/convene-traffic", True)]:
        assert ("libucp" in succeeds(harness.execute("ldd", harness.PREFIX / program))) == has_ucx
