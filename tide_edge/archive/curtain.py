"""An archive's masks. Pictures from before a mask was added are painted over as they are read.

They are not rewritten, because a mask that was drawn by mistake would then wipe out the past.
"""

import json
from dataclasses import dataclass, field
from sqlite3 import Connection

from tide_edge.archive import facts
from tide_edge.archive.blobs import jpeg_of, pixels_of
from tide_edge.archive.database import Database
from tide_edge.errors import DamageError
from tide_edge.sources.masks import Masks


@dataclass(frozen=True)
class Curtain:
    masks: Masks = field(default_factory=Masks)
    last_bare: int = 0  # the id of the last picture that may have been kept without some mask

    @classmethod
    def of(cls, database: Database) -> "Curtain":
        if (text := facts.get(database, "masks")) is None:
            return cls()
        try:
            return cls(Masks.restored(state := json.loads(text)), int(state["last_bare"]))
        except (ValueError, LookupError, TypeError):
            raise DamageError("the archive's masks are damaged") from None

    def write(self, db: Connection) -> None:
        facts.put(db, "masks", json.dumps(self.masks.state() | {"last_bare": self.last_bare}))

    def is_before(self, picture: int) -> bool:
        """Whether that picture must be painted over before it is used."""
        return bool(self.masks.areas) and picture <= self.last_bare


def painted(jpeg: bytes, masks: Masks) -> bytes:
    return jpeg_of(masks.paint(pixels_of(jpeg))) if masks.areas else jpeg
