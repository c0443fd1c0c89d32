"""The store of a daemon without a broker: state, estimates and parked records in one SQLite file."""

import fcntl
import sqlite3
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Literal

import msgspec

from monitord.daemon.control.store import Entries
from monitord.daemon.messages.records import Raw
from monitord.daemon.processing.commit import Commit
from monitord.daemon.settings import LocalSettings
from monitord.errors import InputError
from monitord.events.output.writers import json_lines

FILE = "state.sqlite"
FORMAT = 1
CHUNK = 1000
"""Records in a row. A row for each would cost more than the rest of an event's work together."""
WAL_BYTES = 16 * 2**20

Listing = Literal["estimates", "parked"]

_SCHEMA = f"""
BEGIN;
CREATE TABLE state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
-- Records are numbered from 1. A row holds consecutive ones as JSON Lines, up to number `last`.
CREATE TABLE estimates (last INTEGER PRIMARY KEY, lines BLOB NOT NULL);
CREATE TABLE parked (last INTEGER PRIMARY KEY, lines BLOB NOT NULL);
PRAGMA user_version = {FORMAT};
COMMIT;
"""


def require_format(database: sqlite3.Connection, file: Path) -> int:
    """0 for an empty file."""
    (found,) = database.execute("PRAGMA user_version").fetchone()
    if found not in (0, FORMAT):
        raise InputError(f"{file} has format {found}, and this monitord reads format {FORMAT}")
    return int(found)


class Database:
    """Blocks, so call it off the loop, from one thread at a time."""

    def __init__(self, folder: Path, limits: LocalSettings) -> None:
        self._limits = limits
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        file = folder / FILE
        with ExitStack() as stack:
            try:
                fcntl.flock(stack.enter_context((folder / "lock").open("a")), fcntl.LOCK_EX | fcntl.LOCK_NB)
                self._db = stack.enter_context(closing(sqlite3.connect(file, 1, check_same_thread=False)))
                self._prepare(file)
            except BlockingIOError as error:
                raise InputError(
                    f"another monitord is using {folder}; stop it, or choose another --state-dir"
                ) from error
            except sqlite3.Error as error:
                raise InputError(f"cannot open {file}: {error}") from error
            self.close = stack.pop_all().close

    def _prepare(self, file: Path) -> None:
        self._db.execute("PRAGMA journal_mode = WAL")
        self._db.execute("PRAGMA synchronous = FULL")
        # On macOS, a plain fsync leaves the data in the drive's cache. Other systems ignore this.
        self._db.execute("PRAGMA fullfsync = ON")
        # Otherwise the log stays as large as the largest commit made it.
        self._db.execute(f"PRAGMA journal_size_limit = {WAL_BYTES}")
        # Or an erased case would live on in free pages.
        self._db.execute("PRAGMA secure_delete = ON")
        if require_format(self._db, file) == 0:
            self._db.executescript(_SCHEMA)
        # The control store.
        self._db.execute("CREATE TABLE IF NOT EXISTS board (key TEXT PRIMARY KEY, value BLOB NOT NULL)")

    def state(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT key, value FROM state"))

    def control(self) -> dict[str, bytes]:
        return dict(self._db.execute("SELECT key, value FROM board"))

    def commit(self, commit: Commit) -> None:
        with self._db:
            self._put("state", commit.state)
            self._put("board", commit.control)
            if commit.erased is not None:
                self._erase(commit.erased)
            estimates = json_lines(commit.estimates).split(b"\n")[:-1]
            self._append("estimates", estimates, self._limits.keep_estimates)
            self._append("parked", commit.parked.values, self._limits.keep_parked)
        if commit.erased is not None:  # the log holds earlier versions of the pages
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def read(self, listing: Listing, after: int, limit: int) -> tuple[list[bytes], int]:
        """The oldest kept records numbered above `after`, and the number of the last one returned."""
        found: list[bytes] = []
        query = f"SELECT last, lines FROM {listing} WHERE last > ? ORDER BY last"
        with closing(self._db.execute(query, (after,))) as rows:
            for last, chunk in rows:
                unread = chunk.split(b"\n")[after - last :]
                for number, line in enumerate(unread, last - len(unread) + 1):
                    after = number
                    if line:
                        found.append(line)
                    if len(found) == limit:
                        return found, after
        return found, after

    def _erase(self, case: str) -> None:
        """Leaves an empty line for each estimate, so that the others keep their numbers."""
        field = b'"case":%s,' % msgspec.json.encode(case)
        query = "SELECT last, lines FROM estimates WHERE instr(lines, ?)"
        for last, chunk in self._db.execute(query, (field,)).fetchall():
            kept = b"\n".join(b"" if field in line else line for line in chunk.split(b"\n"))
            self._db.execute("UPDATE estimates SET lines = ? WHERE last = ?", (kept, last))

    def _put(self, table: Literal["state", "board"], entries: Entries) -> None:
        for key, value in entries.items():
            if value is None:
                self._db.execute(f"DELETE FROM {table} WHERE key = ?", (key,))
            else:
                self._db.execute(f"REPLACE INTO {table} VALUES (?, ?)", (key, value))

    def _append(self, listing: Listing, lines: Raw, keep: int) -> None:
        (last,) = self._db.execute(f"SELECT coalesce(max(last), 0) FROM {listing}").fetchone()
        for start in range(0, len(lines), CHUNK):
            chunk = list(filter(None, lines[start : start + CHUNK]))
            last += len(chunk)
            self._db.execute(f"INSERT INTO {listing} VALUES (?, ?)", (last, b"\n".join(chunk)))
        self._db.execute(f"DELETE FROM {listing} WHERE last <= ?", (last - keep,))
