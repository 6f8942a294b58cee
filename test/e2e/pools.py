"""What the tests of pools, arrays and detached jobs share."""
import json

from harness import convene, run, succeeds, wait_until

WAIT_FOR_GO = "until [ -e go ]; do sleep 0.02; done"


def detach(*arguments, **options):
    return succeeds(run("--detach", *arguments, **options)).strip()


def status_of(*job):
    return json.loads(succeeds(convene("status", "--json", *job)))


def await_log(job, text, count=1):
    wait_until(lambda: convene("logs", job).stdout.count(text) >= count, f"{text!r} in the log")
