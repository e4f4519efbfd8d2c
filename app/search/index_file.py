"""The index file: an SQLite database, so that photos are added in place and a crash loses only the last few."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

import numpy as np

from toonfit.base.arrays import Floats, Ints
from toonfit.base.errors import ToonfitError
from toonfit.io.files import check_output_file, check_version, write_bytes
from toonfit.io.paths import StrPath
from toonfit.recognition import retrieval
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.retrieval import CODE_BYTES

VERSION = 1
APPLICATION = int.from_bytes(b"toon")
BLOCK = 128  # photos whose codes share a row: a scan then pays for bytes rather than for rows
BUSY_TIMEOUT = 60  # seconds to wait for another run's write

_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = {VERSION};
PRAGMA page_size = 16384;
CREATE TABLE network (name TEXT NOT NULL, revision TEXT NOT NULL);
CREATE TABLE photos (id INTEGER PRIMARY KEY, image TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, width INT, height INT);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, windows BLOB NOT NULL);
CREATE TABLE codes (block INTEGER PRIMARY KEY, used BLOB NOT NULL, bits BLOB NOT NULL);
"""


class IndexedPhoto(NamedTuple):
    image: str  # an absolute path, or the name of an array
    stamp: str  # by which a changed file is known
    width: int
    height: int


class SearchIndex:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        name, revision = database.execute("SELECT name, revision FROM network").fetchone()
        self.network = NetworkSpec(str(name), str(revision))

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM photos").fetchone()[0])

    def stamps(self) -> dict[str, str]:
        return {str(image): stamp for image, stamp in self._database.execute("SELECT image, stamp FROM photos")}

    def put(self, photos: Sequence[tuple[IndexedPhoto, Floats, Floats]]) -> None:
        """Add photos, or replace those of the same names, all or none. Each has its windows' vectors and subjects."""
        hasher = retrieval.HyperplaneHasher(photos[0][2].shape[1])
        with self._writing():
            for entry, windows, subject_embeddings in photos:
                self._drop(entry.image)
                number = self._database.execute("INSERT INTO photos VALUES (NULL, ?, ?, ?, ?)", entry).lastrowid or 0
                self._database.execute("INSERT INTO vectors VALUES (?, ?)", (number, retrieval.to_bytes(windows)))
                self._set_code(number, hasher(subject_embeddings))

    def remove(self, images: Iterable[str]) -> None:
        with self._writing():
            for image in images:
                self._drop(image)

    def nearest(self, subject_embeddings: Floats, count: int) -> Ints:
        """The numbers of the `count` photos that, by its code, have a window nearest to one of the subjects."""
        codes = retrieval.HyperplaneHasher(subject_embeddings.shape[1])(subject_embeddings)
        numbers, distances = [np.zeros(0, int)], [np.zeros(0, np.uint16)]
        cursor = self._database.execute("SELECT block, used, bits FROM codes")
        while rows := cursor.fetchmany(8):
            blocks, used, bits = zip(*rows, strict=True)
            present = np.frombuffer(b"".join(used), bool)
            numbers.append((np.array(blocks)[:, None] * BLOCK + np.arange(BLOCK)).ravel()[present])
            distances.append(retrieval.hamming_distances(codes, b"".join(bits))[present])
        return np.concatenate(numbers)[np.argsort(np.concatenate(distances), kind="stable")[:count]]

    def vectors(self, numbers: Ints, depth: int) -> Floats:
        """(photos, windows, depth)."""
        rows = (self._database.execute("SELECT windows FROM vectors WHERE id = ?", (n,)) for n in numbers.tolist())
        return retrieval.from_bytes(b"".join(row.fetchone()[0] for row in rows), depth)

    def entry(self, number: int) -> IndexedPhoto:
        row = self._database.execute("SELECT image, stamp, width, height FROM photos WHERE id = ?", (number,))
        image, stamp, width, height = row.fetchone()
        return IndexedPhoto(str(image), stamp, int(width), int(height))

    @contextmanager
    def reading(self) -> Iterator[None]:
        """See one state of the index, whatever another run adds meanwhile."""
        with self._database:
            self._database.execute("BEGIN")
            yield

    @contextmanager
    def _writing(self) -> Iterator[None]:
        with self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def _drop(self, image: str) -> None:
        for (number,) in self._database.execute("SELECT id FROM photos WHERE image = ?", (image,)).fetchall():
            self._database.execute("DELETE FROM photos WHERE id = ?", (number,))
            self._database.execute("DELETE FROM vectors WHERE id = ?", (number,))
            self._set_code(number, b"")

    def _set_code(self, number: int, code: bytes) -> None:
        block, position = divmod(number, BLOCK)
        blank = "INSERT OR IGNORE INTO codes VALUES (?, zeroblob(?), zeroblob(?))"
        self._database.execute(blank, (block, BLOCK, BLOCK * CODE_BYTES))
        for column, offset, data in (("used", position, bytes([bool(code)])), ("bits", position * CODE_BYTES, code)):
            with self._database.blobopen("codes", column, block) as blob:
                blob.seek(offset)
                blob.write(data)


def create_store(path: StrPath, network: NetworkSpec) -> None:
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as database:
        database.executescript(_SCHEMA)
        database.execute("INSERT INTO network VALUES (?, ?)", (network.name, network.revision))
        write_bytes(check_output_file(path), database.serialize())


@contextmanager
def open_store(path: StrPath) -> Iterator[SearchIndex]:
    if not Path(path).is_file():
        raise ToonfitError(f"There is no search index {path}.")
    try:
        with closing(sqlite3.connect(Path(path).absolute(), BUSY_TIMEOUT, isolation_level=None)) as database:
            database.execute("PRAGMA trusted_schema = OFF")
            application, version = (
                database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
            )
            if application != APPLICATION:
                raise ToonfitError(f"{path} is not a toonfit search index.")
            check_version(path, version, VERSION)
            yield SearchIndex(database)
    except sqlite3.OperationalError as error:
        raise ToonfitError(f"Cannot use the search index {path}: {' '.join(str(error).split())}.") from error
    except (sqlite3.DatabaseError, IndexError, TypeError, ValueError) as error:  # the rest come of damaged cells
        raise ToonfitError(f"{path} is not a toonfit search index, or it is damaged.") from error
