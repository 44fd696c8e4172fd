"""The archive's tables. docs/archive.md explains each column."""

VERSION = 3
PAGE_BYTES = 2**14

SINCE_2 = (
    """CREATE TABLE events (
        id INTEGER PRIMARY KEY, t0 REAL NOT NULL, t1 REAL, condition TEXT NOT NULL,
        confidence REAL NOT NULL, description TEXT NOT NULL DEFAULT '',
        told INTEGER NOT NULL DEFAULT 0, UNIQUE (t0, condition))""",
    "CREATE INDEX events_unended ON events (condition) WHERE t1 IS NULL",
    "CREATE TABLE coverage (t0 REAL PRIMARY KEY, t1 REAL NOT NULL, cause TEXT) WITHOUT ROWID",
    """CREATE TABLE backlog (
        id INTEGER PRIMARY KEY, t REAL NOT NULL, entry TEXT, floats BLOB, png BLOB)""",
    "CREATE TABLE facts (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
)
SINCE_3 = ("CREATE TABLE outbox (id INTEGER PRIMARY KEY, notice TEXT NOT NULL, jpeg BLOB)",)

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
CREATE VIRTUAL TABLE words_index USING fts5 (text, tokenize = 'porter unicode61');
CREATE TABLE clocks (t REAL PRIMARY KEY, unix REAL NOT NULL);
{";".join(SINCE_2 + SINCE_3)};
"""
