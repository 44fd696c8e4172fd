"""Renders a template. Every value is escaped, and a page may load and run nothing."""

from pathlib import Path

import jinja2

from tide_edge.errors import InputError
from tide_edge.support.atomic_files import check_writable, replacing
from tide_edge.support.times import clock


def check_page(path: Path) -> None:
    check_writable(path)
    if path.exists() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path} exists and is not an HTML page, so it will not be replaced")


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["clock"] = clock
    page = environment.get_template(template).render(values)
    with replacing(path) as file:
        file.write(page.encode(errors="replace"))
