"""tide-edge serve"""

import contextlib
import sys
import threading
from collections.abc import Iterator
from pathlib import Path

from tide_edge import config
from tide_edge.alerts.destinations import private
from tide_edge.cli import signals
from tide_edge.cli.options import Serve
from tide_edge.cli.printable import printable
from tide_edge.cli.sessions import open_model, session_arguments
from tide_edge.cli.terminal import note, print_json
from tide_edge.server.access import PASS_MINUTES, Access
from tide_edge.server.app import application
from tide_edge.server.host import hosting, is_private, listen, url_of
from tide_edge.server.listeners import Listeners
from tide_edge.server.service import Service
from tide_edge.site import declarations
from tide_edge.site.config import StreamSettings
from tide_edge.site.folder import DataFolder
from tide_edge.site.model_loader import ModelLoader
from tide_edge.site.recipe import Recipe
from tide_edge.site.site import Site
from tide_edge.site.stream import Published
from tide_edge.sources.source import Source
from tide_edge.support.sizes import byte_count
from tide_edge.support.times import period


def main(options: Serve) -> None:
    with serving(options) as (service, _), signals.on_signal(service.site.close):
        run(options, service)
        threading.Event().wait()  # for a signal


def run(options: Serve, service: Service) -> None:
    """Load the model and start the streams."""
    service.site.loader.load(lambda: open_model(options))
    service.site.start()


@contextlib.contextmanager
def serving(options: Serve) -> Iterator[tuple[Service, str]]:
    """Answer requests, as yet without a model, and give the service and its URL."""
    declared, common = _declarations(options), _common(options)
    recipe = Recipe(
        lambda: session_arguments(options),
        period(options.save_every, "--save-every"),
        options.archive_size,
    )
    recipe.arguments()  # which refuses bad ones before a model is downloaded
    config.archive_bytes(options.archive_size or config.ARCHIVE_SIZE)
    max_upload = byte_count(options.max_upload, "--max-upload", 0)
    with contextlib.ExitStack() as stack:
        data = DataFolder(Path(options.data) if options.data else None)
        stack.callback(data.close)
        listener = stack.enter_context(listen(options.host, options.port))
        loading = ModelLoader(
            Path(options.model or config.MODEL).name, needs_detector=not options.no_objects
        )
        stack.callback(loading.close)
        listeners = Listeners(_print_record if options.json else _print_alert)
        site = Site(data, loading, recipe, common, listeners.publish)
        stack.callback(site.close)
        site.restore(declared)
        is_new, is_shared = not data.token_file.exists(), not is_private(listener)
        names = [*[options.host] * is_shared, *(options.allow_host or ())]
        access = Access(None if options.no_token else data.token(), names)
        service, url = Service(site, listeners, max_upload), url_of(listener)
        stack.enter_context(hosting(application(service, access), listener))
        note(_invitation(url, access, is_new=is_new))
        note(f"Data is kept in {data.path}" + ", with the token" * bool(access.token))
        if access.token is None:
            who = "anyone who can reach it" if names else "every user of this machine"
            note(f"warning: with --no-token, {who} can watch the cameras and change the settings")
        if options.json:
            print_json({"event": "serving", "url": url})
        yield service, url


def _invitation(url: str, access: Access, *, is_new: bool) -> str:
    """A log outlives the terminal, so it gets the token only once."""
    if access.token is None:
        return f"Open {url}/"
    if is_new or sys.stderr.isatty():
        return f"Open {url}/#token={access.token}"
    terms = f"That link signs in one browser, within {PASS_MINUTES} minutes"
    return f"Open {url}/#token={access.new_pass()}\n{terms}"


def _declarations(options: Serve) -> list[declarations.Declaration]:
    found = [
        declarations.of_source(one, realtime=options.realtime) for one in options.sources or ()
    ]
    for one in found:
        if one.values["kind"] == "file":  # a slip in its name should not become a stream
            Source(one.values["source"]).close()
    return found + (declarations.of_file(Path(options.config)) if options.config else [])


def _common(options: Serve) -> declarations.Values:
    notify = list(map(private, options.notify or ()))
    flags = {
        "alerts": options.alert,
        "masks": options.masks,
        "zones": options.zones,
        "notify": notify,
    }
    given = {key: value for key, value in (flags | {"cooldown": options.cooldown}).items() if value}
    checked = StreamSettings.of(given | {"name": "any", "kind": "url"})
    return checked.model_dump(include=set(given))


def _print_record(record: Published) -> None:
    with contextlib.suppress(OSError):  # the cameras matter more than whoever read stdout
        print_json(record)


def _print_alert(record: Published) -> None:
    if record["event"] == "notice":
        line = f"[{record['time']}] {record['stream']}: {record['condition']}"
        with contextlib.suppress(OSError):
            print(printable(f"{line}. {record['description']}".rstrip()) + "\n", end="", flush=True)
