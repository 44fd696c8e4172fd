"""The server's figures, for Prometheus."""

import typing
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from tide_edge.server.service import Service
from tide_edge.site.supervisor import State
from tide_edge.site.views import view_of

_OF_STREAMS = (  # the kind, the name, the field of the view, and the meaning
    (GaugeMetricFamily, "lag_seconds", "lag", "How far a live source is ahead of the model."),
    (GaugeMetricFamily, "time_seconds", "time", "The time that the stream has reached."),
    (GaugeMetricFamily, "cells", "cells", "Live cells in the KV cache."),
    (CounterMetricFamily, "dropped_frames", "dropped", "Frames that came too fast for the model."),
)


class Figures(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service, waiting = self._service, self._service.waiting
        for name, value, meaning in (
            ("model_ready", service.site.loader.loaded is not None, "Whether the model is loaded."),
            ("requests_waiting", len(waiting), "Questions and chats in the queues."),
            ("listeners", len(service.listeners), "Clients that listen to events."),
        ):
            yield GaugeMetricFamily(f"tide_edge_{name}", meaning, value)
        ended = CounterMetricFamily(
            "tide_edge_requests", "Questions and chats.", labels=["outcome"]
        )
        for outcome in ("finished", "cancelled", "refused"):
            ended.add_metric([outcome], getattr(waiting, outcome))
        yield ended
        yield from self._of_streams()

    def _of_streams(self) -> Iterator[Metric]:
        views = [(stream.started, view_of(stream)) for stream in self._service.site]
        for kind, name, field, meaning in _OF_STREAMS:
            family = kind(f"tide_edge_stream_{name}", meaning, labels=["stream"])
            for _, view in views:
                family.add_metric([view.name], getattr(view, field))
            yield family
        states = GaugeMetricFamily(
            "tide_edge_stream_state", "1 for the stream's state.", labels=["stream", "state"]
        )
        alerts = CounterMetricFamily("tide_edge_alerts", "Alerts that fired.", labels=["stream"])
        notices = CounterMetricFamily(
            "tide_edge_notices", "Notices, over all outputs.", labels=["stream", "outcome"]
        )
        for started, view in views:
            for state in typing.get_args(State):
                states.add_metric([view.name, state], view.state == state)
            alerts.add_metric([view.name], started.relay.count if started else 0)
            notices.add_metric([view.name, "sent"], sum(one.sent for one in view.outputs))
            notices.add_metric([view.name, "lost"], sum(one.lost for one in view.outputs))
        yield from (states, alerts, notices)
