"""tide-edge bench"""

from tide_edge.cli.options import Bench
from tide_edge.cli.sessions import open_session
from tide_edge.cli.terminal import note, print_json, print_table
from tide_edge.evaluation import benchmark
from tide_edge.sources.source import Source


def main(options: Bench) -> None:
    video = Source(options.source, audio=False) if options.source else None
    session = open_session(options, archives=False, every_frame=True)
    with session.model:
        units = benchmark.units_past_budget(session) if options.units is None else options.units
        note(f"Timing up to {units} units, with no frame skipped")
        events = session.stream(video) if video else benchmark.drawn_stream(session)
        result = benchmark.measure(session, events, units)
    if options.json:
        print_json(result.to_dict())
        return
    early_and_late = (
        f"{result.early_unit_ms:.0f} and {result.late_unit_ms:.0f} ms a unit, "
        f"{result.early_memory_mib:.0f} and {result.late_memory_mib:.0f} MiB"
    )
    print_table(
        [
            ("model", f"{result.model}, {result.threads} threads, {result.budget} cells"),
            ("stream", f"{result.units} units, {result.evictions} evictions"),
            ("encode", f"{result.encode_ms:.1f} ms"),
            ("prefill", f"{result.prefill_ms:.1f} ms"),
            ("score", f"{result.score_ms:.1f} ms"),
            ("evict", f"{result.evict_ms:.1f} ms"),
            ("unit", f"{result.unit_ms:.1f} ms, {result.real_time_factor:.2f}x real time"),
            ("early and late", early_and_late),
            ("first token", f"{result.first_token_ms:.0f} ms"),
            ("decode", f"{result.decode_tokens_per_second:.1f} tokens/s"),
            ("peak memory", f"{result.peak_memory_mib:.0f} MiB"),
        ]
    )
