"""The bounds on memory and connections."""

import resource
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import pytest

from hamwise.milter.client import Connection, as_postfix_holds, greeting, message_steps
from testbed import made_up
from testbed.servers import wait_until
from testbed.site import header_of

pytestmark = pytest.mark.slow


def megabytes(pid, measure):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(measure)) / 1024


def test_many_large_messages_at_once_take_the_memory_of_one_and_give_it_back(trained):
    header, _, text = made_up.spam(100).partition(b"Content-Type")
    raw = made_up.multipart(made_up.attachment("a", bytes(10_000_000)), b"Content-Type" + text, top=header.decode())
    mail = as_postfix_holds(raw)
    steps = greeting("192.0.2.1") + message_steps(mail, b"a@example.com", [b"alice@example.org"])
    with trained.serve() as milter, ExitStack() as stack, ThreadPoolExecutor(30) as pool:
        assert milter.verdict(made_up.spam(100)) == "spam"
        (worker,) = milter.children()
        before = megabytes(worker, "VmRSS")
        connections = [stack.enter_context(Connection(milter.address)) for _ in range(30)]
        for connection in connections:
            connection.play(connection.turns(steps[:-1]), mail)
        results = pool.map(lambda it: it.play(it.turns(steps[-1:]), as_postfix_holds(b"")), connections)
        assert {header_of(result)["verdict"] for result in results} == {"spam"}
        assert megabytes(worker, "VmHWM") - before < 6 * len(raw) / 2**20
        assert megabytes(worker, "VmRSS") - before < 20


def test_more_connections_than_the_usual_limit_on_descriptors_are_served(trained):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with trained.serve(prefix=["prlimit", "--nofile=1024:"]) as milter, ExitStack() as stack:
        for _ in range(1100):
            stack.enter_context(Connection(milter.address, timeout=10))
        assert milter.verdict(made_up.spam(100)) == "spam"


def test_past_its_limit_a_worker_turns_connections_away_at_once_and_says_so(trained):
    with trained.serve(prefix=["prlimit", "--nofile=140"]) as milter:
        with ExitStack() as stack:
            for _ in range(20):
                stack.enter_context(Connection(milter.address))
            with pytest.raises(ConnectionError):
                milter.ask(made_up.spam(100))
        assert "limit of 20 connections" in milter.log()
        assert wait_until(lambda: is_served(milter))


def is_served(milter):
    try:
        return milter.verdict(made_up.spam(100)) == "spam"
    except ConnectionError:
        return False
