"""The server's figures, for Prometheus. No label holds a user's id, a scope or anything said."""

import os
from collections.abc import Sequence
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram
from prometheus_client.exposition import generate_latest
from prometheus_client.metrics_core import GaugeMetricFamily, Metric
from prometheus_client.multiprocess import MultiProcessCollector
from prometheus_client.registry import Collector

from corecall import Memory, StoreError, User
from corecall.handles.memory import engine_of
from corecall.handles.owner import stream_of
from corecall.memory.backlog import backlog
from corecall.prompt.receipt import Receipt

SHARED_METRICS = "PROMETHEUS_MULTIPROC_DIR"

_SECONDS = (0.002, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120)
# The parts of a prompt that would be sent beside the whole history too.
_CALLERS_OWN = ("system", "tools", "reserve")


class Metrics:
    def __init__(self) -> None:
        self._registry = CollectorRegistry()
        self.requests = self._counter("requests", "Requests answered.", "method", "route", "status")
        self.seconds = Histogram(
            "corecall_request_seconds",
            "Time to the end of the response.",
            ["method", "route"],
            buckets=_SECONDS,
            registry=self._registry,
        )
        self.memory_failures = self._counter(
            "memory_failures",
            "Proxied calls that went on without memory, or whose reply was not stored.",
        )
        self._prompts = self._counter("prompts", "Prompts built.")
        self._tokens = self._counter("prompt_tokens", "Tokens in prompts.", "part")
        self._saved = self._counter(
            "tokens_saved", "An estimate of the tokens saved against sending the whole history."
        )

    def count_prompt(self, user: User, receipt: Receipt, *, question_is_stored: bool) -> None:
        """It may wait for the store."""
        parts = receipt.tokens
        self._prompts.inc()
        for part, tokens in parts.items():
            self._tokens.labels(part).inc(tokens)
        own = _CALLERS_OWN if question_is_stored else (*_CALLERS_OWN, "question")
        with suppress(StoreError):  # The prompt is built, and must not be lost for a figure.
            history = engine_of(user).retriever.history_tokens(stream_of(user).view())
            whole = history + sum(parts.get(part, 0) for part in own)
            self._saved.inc(max(whole - sum(parts.values()), 0))

    def text(self, memory: Memory) -> bytes:
        """The sum over all workers, whichever of them is asked, and the store's backlog."""
        registry = self._registry
        if SHARED_METRICS in os.environ:
            registry = CollectorRegistry()
            MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
        return generate_latest(registry) + generate_latest(_Backlogs(memory))

    def _counter(self, name: str, help: str, *labels: str) -> Counter:
        return Counter(f"corecall_{name}", help, labels, registry=self._registry)


class _Backlogs(Collector):
    """Read from the store at each scrape, so every server reports the same."""

    def __init__(self, memory: Memory) -> None:
        self._engine = engine_of(memory)

    def collect(self) -> Sequence[Metric]:
        events = GaugeMetricFamily(
            "corecall_backlog_events", "Events that a background job has not read.", labels=["job"]
        )
        age = GaugeMetricFamily(
            "corecall_backlog_age_seconds", "How long the oldest has waited.", labels=["job"]
        )
        with suppress(StoreError):  # The other figures matter most when the store is down.
            for job in self._engine.jobs:
                behind = backlog(self._engine.store.database, job)
                events.add_metric([job], behind.events)
                age.add_metric([job], behind.seconds)
        return [events, age]
