"""Prometheus metrics. They hold counts and times, and nothing of any upload."""

import os
from contextlib import suppress
from pathlib import Path

import prometheus_client as prometheus
import psutil
from prometheus_client.multiprocess import MultiProcessCollector, mark_process_dead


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
        self.sessions = prometheus.Counter(
            "unspoof_sessions", "Sessions created.", registry=registry
        )
        self.session_verdicts = prometheus.Counter(
            "unspoof_session_verdicts",
            "Finished sessions by verdict and reason.",
            ["verdict", "reason"],
            registry=registry,
        )
        self.frames = prometheus.Counter(
            "unspoof_frames", "Sessions' frames by HTTP status.", ["status"], registry=registry
        )
        self.frame_seconds = prometheus.Histogram(
            "unspoof_frame_seconds", "From a frame's arrival to its answer.", registry=registry
        )

    def render(self) -> bytes:
        """With several workers, the sum over all of them."""
        if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
            return prometheus.generate_latest(self._registry)
        for file in Path(os.environ["PROMETHEUS_MULTIPROC_DIR"]).glob("gauge_livesum_*.db"):
            if not psutil.pid_exists(worker := int(file.stem.rpartition("_")[2])):
                with suppress(FileNotFoundError):  # Another worker noticed too.
                    mark_process_dead(worker)
        shared = prometheus.CollectorRegistry()
        MultiProcessCollector(shared)
        return prometheus.generate_latest(shared)
