"""Prometheus metrics at /metrics and a health check at /health."""

import socket
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler
from itertools import accumulate
from socketserver import TCPServer

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from hamwise.errors import HamwiseError
from hamwise.milter.counters import LATENCY_BOUNDS, OUTCOMES, TAKEN_ACTIONS, Counters
from hamwise.milter.loader import ModelLoader
from hamwise.storage.heartbeats import Heartbeat, Quality
from hamwise.training.quality import quality_problems, suspect_users

ERROR_MEMORY_SECONDS = 300


class _Handler(BaseHTTPRequestHandler):
    server: "Monitor"
    timeout = 1  # the supervisor has other work

    def do_GET(self) -> None:
        if self.path == "/metrics":
            self._reply(200, CONTENT_TYPE_LATEST, generate_latest(self.server.registry))
        elif self.path == "/health":
            problem = self.server.problem()
            self._reply(503 if problem else 200, "text/plain; charset=utf-8", f"{problem or 'ok'}\n".encode())
        else:
            self._reply(404, "text/plain", b"try /metrics or /health\n")

    def _reply(self, status: int, kind: str, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Monitor(TCPServer, Collector):
    allow_reuse_address = True

    def __init__(self, address: str, loader: ModelLoader, counters: list[Counters]) -> None:
        self._loader, self._counters = loader, counters
        self.replaced_workers = 0
        host, _, port = address.rpartition(":")
        self.address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        try:
            super().__init__((host.strip("[]") or "127.0.0.1", int(port)), _Handler)
        except (OSError, ValueError, OverflowError) as error:
            raise HamwiseError(f"can't serve metrics on {address}: {error}; write a free HOST:PORT") from None
        self.registry = CollectorRegistry()
        self.registry.register(self)

    def handle_error(self, *_: object) -> None:
        """A client that hangs up is not worth a traceback in the mail log."""

    def problem(self) -> str:
        if time.time() - max(counters["last error"] for counters in self._counters) < ERROR_MEMORY_SECONDS:
            return self._loader.problem or "scoring failed a short while ago; the log names the cause"
        return self._loader.problem

    def _total(self, name: str | float) -> float:
        return sum(counters[name] for counters in self._counters)

    def collect(self) -> Iterator[Metric]:
        for name, label, values in ("messages", "verdict", OUTCOMES), ("actions", "action", TAKEN_ACTIONS):
            family = CounterMetricFamily(f"hamwise_{name}", f"Messages, by {label}", labels=[label])
            for value in values:
                family.add_metric([value], self._total(value))
            yield family
        buckets = zip(map(floatToGoString, LATENCY_BOUNDS), accumulate(map(self._total, LATENCY_BOUNDS)), strict=True)
        yield HistogramMetricFamily(
            "hamwise_latency_seconds", "From a message's end to its answer", list(buckets), self._total("seconds")
        )
        yield CounterMetricFamily("hamwise_errors", "Messages that could not be scored", self._total("error"))
        yield CounterMetricFamily("hamwise_workers_replaced", "Workers that died", self.replaced_workers)
        yield GaugeMetricFamily("hamwise_healthy", "1 when /health says ok", not self.problem())
        summary = self._loader.model.summary
        lessons = GaugeMetricFamily("hamwise_lessons", "Lessons in the model, by their weight", labels=["label"])
        lessons.add_metric(["spam"], summary.spam)
        lessons.add_metric(["ham"], summary.ham)
        yield lessons
        yield GaugeMetricFamily("hamwise_tokens", "Tokens in the model", summary.tokens)
        suspects = suspect_users(summary, time.time())
        yield GaugeMetricFamily(
            "hamwise_suspect_users", "Users whose corrections look wrong; see status", len(suspects)
        )
        if heartbeats := self._loader.heartbeats():
            yield from _quality_metrics(next(iter(heartbeats.values())).quality)
            yield from _learner_metrics(heartbeats, ["learner"] if self._loader.store.settings.database else [])


def _quality_metrics(quality: Quality) -> Iterator[Metric]:
    """Of the whole site, whichever learner reported them."""
    for name, meaning, number in (
        ("recent_junk", "Messages seen in Junk in the last week", quality.junk),
        ("recent_missed", "Of those, what users moved there", quality.missed),
        ("recent_rescued", "Of those, what users rescued", quality.rescued),
        ("doing_badly", "1 when users correct too much; see status", bool(quality_problems(quality))),
    ):
        yield GaugeMetricFamily(f"hamwise_learner_{name}", meaning, number)


def _learner_metrics(heartbeats: dict[str, Heartbeat], labels: list[str]) -> Iterator[Metric]:
    """A series for each learner, so that a healthy one can't hide another, and no counter jumps between them."""
    for kind, name, meaning, attribute in (
        (GaugeMetricFamily, "lag_seconds", "From noticing the last change to having learned it", "lag"),
        (GaugeMetricFamily, "silence_seconds", "Since the learner last reported", "silence"),
        (GaugeMetricFamily, "failing_mailboxes", "Mailboxes that the learner can't read", "failing_mailboxes"),
        (CounterMetricFamily, "lessons", "Lessons since the learner started", "lessons"),
        (CounterMetricFamily, "errors", "Errors since the learner started", "errors"),
    ):
        family = kind(f"hamwise_learner_{name}", meaning, labels=labels)
        for host, heartbeat in heartbeats.items():
            family.add_metric([host] if labels else [], getattr(heartbeat, attribute))
        yield family
