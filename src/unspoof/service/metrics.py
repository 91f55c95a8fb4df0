"""Prometheus metrics. They hold counts and times, and nothing of any upload."""

import os

import prometheus_client as prometheus
from prometheus_client.multiprocess import MultiProcessCollector


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = prometheus.CollectorRegistry()
        self.requests = prometheus.Counter(
            "unspoof_requests", "Check requests by HTTP status.", ["status"], registry=registry
        )
        self.verdicts = prometheus.Counter(
            "unspoof_verdicts", "Verdicts by reason.", ["verdict", "reason"], registry=registry
        )
        self.seconds = prometheus.Histogram(
            "unspoof_check_seconds", "From the end of an upload to its verdict.", registry=registry
        )
        self.in_progress = prometheus.Gauge(
            "unspoof_requests_in_progress",
            "Check requests being received, waiting or being checked.",
            registry=registry,
            multiprocess_mode="livesum",
        )

    def render(self) -> bytes:
        """With several workers, the sum over all of them."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return prometheus.generate_latest(self._registry)
        shared = prometheus.CollectorRegistry()
        MultiProcessCollector(shared)
        return prometheus.generate_latest(shared)
