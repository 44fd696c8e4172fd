"""The archive's tables. docs/archive.md explains each column."""

VERSION = 5
PAGE_BYTES = 2**14

EVENTS = (
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY, t0 REAL NOT NULL, t1 REAL, condition TEXT NOT NULL,
        confidence REAL NOT NULL, description TEXT NOT NULL DEFAULT '',
        told INTEGER NOT NULL DEFAULT 0, object INTEGER NOT NULL DEFAULT 0,
        UNIQUE (t0, condition, object))""",
    "CREATE INDEX events_unended ON events (condition) WHERE t1 IS NULL",
    "CREATE INDEX events_by_object ON events (object, t0)",
)
SINCE_2 = (
    "CREATE TABLE coverage (t0 REAL PRIMARY KEY, t1 REAL NOT NULL, cause TEXT) WITHOUT ROWID",
    """CREATE TABLE backlog (
        id INTEGER PRIMARY KEY, t REAL NOT NULL, entry TEXT, floats BLOB, png BLOB)""",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
)
SINCE_3 = ("CREATE TABLE outbox (id INTEGER PRIMARY KEY, notice TEXT NOT NULL, jpeg BLOB)",)
SINCE_4 = (
    """CREATE TABLE objects (
        id INTEGER PRIMARY KEY, label TEXT NOT NULL, t0 REAL NOT NULL, t1 REAL NOT NULL,
        moved INTEGER NOT NULL, direction TEXT, zones TEXT NOT NULL, path TEXT NOT NULL,
        height INTEGER NOT NULL, width INTEGER NOT NULL, state TEXT)""",
    "CREATE INDEX objects_in_view ON objects (state) WHERE state NOT NULL",
    """CREATE TABLE crops (
        id INTEGER PRIMARY KEY, t REAL NOT NULL, place TEXT NOT NULL, jpeg BLOB NOT NULL)""",
    "CREATE INDEX crops_by_time ON crops (t)",  # by which they are counted without being read
    "CREATE TABLE crop_vectors (id INTEGER PRIMARY KEY, entry BLOB NOT NULL)",
    "CREATE TABLE followed (t0 REAL PRIMARY KEY, t1 REAL NOT NULL) WITHOUT ROWID",
)
SINCE_5 = (
    "ALTER TABLE objects ADD COLUMN rest REAL NOT NULL DEFAULT 0",
    "ALTER TABLE objects ADD COLUMN rest_t0 REAL NOT NULL DEFAULT 0",
    # It holds all that counting needs, so that no path is read for that.
    """CREATE INDEX objects_by_time
        ON objects (t1, t0, label, moved, direction, state, zones, rest, rest_t0)""",
    # Vowel signs, as in Hindi, are marks, at which a word would otherwise end.
    """CREATE VIRTUAL TABLE words_index
        USING fts5 (text, tokenize = "porter unicode61 categories 'L* N* Co M*'")""",
    "CREATE TABLE word_vectors (id INTEGER PRIMARY KEY, entry BLOB NOT NULL)",
)

SCHEMA = f"""
PRAGMA temp_store = FILE;
PRAGMA page_size = {PAGE_BYTES};
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA user_version = {VERSION};
CREATE TABLE pictures (
    id INTEGER PRIMARY KEY, t0 REAL NOT NULL, t1 REAL NOT NULL, novelty REAL,
    reach REAL NOT NULL DEFAULT 0);
CREATE INDEX pictures_by_time ON pictures (t0);
CREATE TABLE jpegs (id INTEGER PRIMARY KEY, jpeg BLOB NOT NULL);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, entry BLOB NOT NULL);
CREATE TABLE encodings (id INTEGER PRIMARY KEY, columns INTEGER, scales BLOB, levels BLOB);
CREATE TABLE words (id INTEGER PRIMARY KEY, t REAL NOT NULL, text TEXT NOT NULL, spoken INTEGER);
CREATE INDEX words_by_time ON words (t);
CREATE TABLE clocks (t REAL PRIMARY KEY, unix REAL NOT NULL);
{";".join(EVENTS + SINCE_2 + SINCE_3 + SINCE_4 + SINCE_5)};
"""
