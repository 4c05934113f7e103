"""The child's life: restarts, forks, and the end of its parent."""

import gc
import json
import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
from throughline_ai import ProcessError, Throughline

from scenario import history

HERE = Path(__file__).parent


def has_ended(pid):
    """Waits for it. Where nothing collects an orphan, it stays a zombie."""
    for _ in range(3_000):
        try:
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].startswith("Z"):
                return True
        except (FileNotFoundError, ProcessLookupError):
            return True
        time.sleep(0.01)
    os.kill(pid, signal.SIGKILL)
    return False


def test_a_child_that_dies_on_a_call_is_restarted_and_nothing_is_archived_twice(line):
    session = line.session("demo")
    session.prepare(history(2))
    first = line.pid
    os.kill(first, signal.SIGSTOP)
    threading.Timer(0.2, os.kill, (first, signal.SIGKILL)).start()
    assert session.prepare(history(3)).report.archived == 2
    assert line.pid != first
    assert has_ended(first)


def test_a_child_that_hangs_is_replaced(tmp_path):
    with Throughline(tmp_path, timeout=3) as line:
        line.sessions()
        hung = line.pid
        os.kill(hung, signal.SIGSTOP)
        with pytest.raises(ProcessError, match="did not answer within 3 s"):
            line.sessions()
        assert has_ended(hung)
        assert line.sessions() == []


def test_a_client_that_is_closed_or_dropped_leaves_no_child(tmp_path):
    line = Throughline(tmp_path)
    line.sessions()
    first = line.pid
    line.close()
    assert has_ended(first)
    line.sessions()
    second = line.pid
    del line
    gc.collect()
    assert has_ended(second)


@pytest.mark.filterwarnings("ignore:This process .* is multi-threaded")
def test_workers_that_fork_from_a_busy_parent_get_children_of_their_own(line):
    def work(number):
        session = line.session(f"worker-{number}")
        session.ingest([{"role": "user", "content": f"My locker is L-{number}."}])
        assert [hit.text for hit in session.search("locker").hits] == [f"My locker is L-{number}."]
        assert line.pid != parents
        line.close()

    def keep_busy():
        while not done.is_set():
            line.sessions()

    line.sessions()
    parents = line.pid
    done = threading.Event()
    busy = threading.Thread(target=keep_busy)
    busy.start()
    workers = [multiprocessing.get_context("fork").Process(target=work, args=(number,)) for number in range(6)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join(120)
    done.set()
    busy.join()
    assert [worker.exitcode for worker in workers] == [0] * 6
    assert (len(line.sessions()), line.pid) == (6, parents)


# Each starts a compaction that waits for a summary, prints its child's id, and waits to be killed.
PYTHON_PARENT = """
import json, os, sys, threading
from throughline_ai import Throughline
home, flags, messages = json.loads(input())
line = Throughline(home, flags=flags)
line.sessions()
if os.fork() == 0:
    sys.stdin.read()
    os._exit(0)
print(line.pid, flush=True)
line.session("slow").prepare(messages, window=12_000)
"""
NODE_PARENT = """
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Throughline } from "throughline-ai";
const [home, flags, messages] = JSON.parse((await once(createInterface(process.stdin), "line"))[0]);
const line = new Throughline({ home, flags });
await line.sessions();
console.log(String(line.pid));
await line.session("slow").prepare(messages, { window: 12_000 });
"""


@pytest.mark.parametrize(
    "command",
    [[sys.executable, "-c", PYTHON_PARENT], ["node", "--input-type=module", "-e", NODE_PARENT]],
    ids=["python, with a forked worker that lives on", "node"],
)
def test_a_busy_child_does_not_outlive_a_parent_that_is_killed(tmp_path, command):
    gate = tmp_path / "gate"
    os.mkfifo(gate)
    flags = ["--summarizer", "command", "--summarizer-command", f"cat {gate}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, cwd=HERE) as parent:
        print(json.dumps([str(tmp_path / "archive"), flags, history(12)]), file=parent.stdin, flush=True)
        child = int(parent.stdout.readline())
        # This opens once the summarizer runs, and keeps it waiting.
        with gate.open("w"):
            parent.kill()
            assert has_ended(child)
