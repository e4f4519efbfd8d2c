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
from toonfit.io.identity import Identity
from toonfit.io.paths import StrPath
from toonfit.recognition import retrieval
from toonfit.recognition.networks.encoders import NetworkSpec
from toonfit.recognition.retrieval import CODE_BYTES

VERSION = 2
APPLICATION = int.from_bytes(b"toon")
BLOCK = 128  # photos whose codes share a row: a scan then pays for bytes rather than for rows
BUSY_TIMEOUT = 60  # seconds to wait for another run's write

# The tables are the format. A new index is made as version 1 and then upgraded, so that the two cannot differ.
_FIRST_SCHEMA = f"""
PRAGMA application_id = {APPLICATION};
PRAGMA user_version = 1;
PRAGMA page_size = 16384;
CREATE TABLE network (name TEXT NOT NULL, revision TEXT NOT NULL);
CREATE TABLE photos (id INTEGER PRIMARY KEY, image TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL, width INT, height INT);
CREATE TABLE vectors (id INTEGER PRIMARY KEY, windows BLOB NOT NULL);
CREATE TABLE codes (block INTEGER PRIMARY KEY, used BLOB NOT NULL, bits BLOB NOT NULL);
"""
_UPGRADES = {
    1: (
        "ALTER TABLE photos ADD COLUMN content TEXT NOT NULL DEFAULT ''",
        "UPDATE photos SET content = stamp || ' ' || image",  # as `provisional_content` has it
        "CREATE INDEX photos_by_content ON photos (content)",
        "CREATE TABLE previous (content TEXT PRIMARY KEY, width INT, height INT, windows BLOB, code BLOB)",
        "CREATE TABLE home (folder TEXT NOT NULL)",
    ),
}

_Embedded = tuple[int, int, bytes, bytes]  # a photo's width, height, quantised embeddings and hash codes


class IndexedPhoto(NamedTuple):
    image: str  # an absolute path, or the name of an array
    identity: Identity
    width: int
    height: int


class KnownPhoto(NamedTuple):
    """A photo whose embeddings the index has already, perhaps under another name."""

    image: str
    identity: Identity
    kept_as: str  # the content id that they are stored under


def provisional_content(image: str, stamp: str) -> str:
    """Give the id that stands for the content of a photo indexed by version 1, until the photo is next seen."""
    return f"{stamp} {image}"


class SearchIndex:
    """An open index. Queries read any version as it is; all that writes needs `upgrade` first."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        name, revision = database.execute("SELECT name, revision FROM network").fetchone()
        self.network = NetworkSpec(str(name), str(revision))

    def __len__(self) -> int:
        return int(self._database.execute("SELECT count(*) FROM photos").fetchone()[0])

    def images(self) -> set[str]:
        return {str(image) for (image,) in self._database.execute("SELECT image FROM photos")}

    def upgrade(self) -> None:
        """Bring the tables to this release's version, all or not at all."""
        with self._writing():
            for version in range(self._database.execute("PRAGMA user_version").fetchone()[0], VERSION):
                for statement in (*_UPGRADES[version], f"PRAGMA user_version = {version + 1}"):
                    self._database.execute(statement)

    def identities(self) -> dict[str, Identity]:
        rows = self._database.execute("SELECT image, content, stamp FROM photos")
        return {str(image): Identity(str(content), str(stamp)) for image, content, stamp in rows}

    def contents(self) -> set[str]:
        """List the content ids that have embeddings, those of photos that were taken out included."""
        rows = self._database.execute("SELECT content FROM photos UNION ALL SELECT content FROM previous")
        return {content for (content,) in rows}

    def home(self) -> str | None:
        """Give the folder that the index lay in when it was last updated."""
        return next((str(folder) for (folder,) in self._database.execute("SELECT folder FROM home").fetchall()), None)

    def set_home(self, folder: str) -> None:
        self._database.execute("INSERT OR REPLACE INTO home (rowid, folder) VALUES (1, ?)", (folder,))

    def put(self, photos: Sequence[tuple[IndexedPhoto, Floats, Floats]]) -> None:
        """Add photos, or replace those of the same names, all or none. Each has its window and subject embeddings."""
        if not photos:
            return
        hasher = retrieval.HyperplaneHasher(photos[0][2].shape[1])
        with self._writing():
            for photo, windows, subject_embeddings in photos:
                self._insert(photo, retrieval.to_bytes(windows), hasher(subject_embeddings))

    def reuse(self, photos: Iterable[KnownPhoto]) -> None:
        """Add or update photos from the embeddings that are kept, all or none."""
        update = "UPDATE photos SET content = ?, stamp = ? WHERE image = ? AND content = ?"
        with self._writing():
            for image, identity, kept_as in photos:
                if self._database.execute(update, (*identity, image, kept_as)).rowcount:
                    continue
                if kept := self._kept(kept_as):  # or else another run has just given it its true id
                    self._insert(IndexedPhoto(image, identity, *kept[:2]), *kept[2:])
                    self._database.execute("DELETE FROM previous WHERE content = ?", (kept_as,))

    def remove(self, images: Iterable[str]) -> None:
        """Take photos out of the search. Their embeddings are kept, in case they come back."""
        with self._writing():
            for image in images:
                self._drop(image)

    def nearest(self, subject_embeddings: Floats, count: int) -> Ints:
        """Shortlist the `count` photos that have a window nearest to one of the embeddings, by Hamming distance."""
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
        """Read the embeddings of photos, as (photos, windows, depth)."""
        rows = (self._database.execute("SELECT windows FROM vectors WHERE id = ?", (n,)) for n in numbers.tolist())
        return retrieval.from_bytes(b"".join(row.fetchone()[0] for row in rows), depth)

    def name_and_size(self, number: int) -> tuple[str, int, int]:
        row = self._database.execute("SELECT image, width, height FROM photos WHERE id = ?", (number,))
        image, width, height = row.fetchone()
        return str(image), int(width), int(height)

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

    def _insert(self, photo: IndexedPhoto, windows: bytes, code: bytes) -> None:
        self._drop(photo.image)
        row = photo.image, photo.identity.stamp, photo.width, photo.height, photo.identity.content
        number = self._database.execute("INSERT INTO photos VALUES (NULL, ?, ?, ?, ?, ?)", row).lastrowid or 0
        self._database.execute("INSERT INTO vectors VALUES (?, ?)", (number, windows))
        self._set_code(number, code)

    def _drop(self, image: str) -> None:
        rows = self._database.execute("SELECT id, content FROM photos WHERE image = ?", (image,)).fetchall()
        for number, content in rows:
            twins = self._database.execute("SELECT 1 FROM photos WHERE content = ? AND id != ?", (content, number))
            if not twins.fetchone():
                keep = "INSERT OR REPLACE INTO previous VALUES (?, ?, ?, ?, ?)"
                self._database.execute(keep, (content, *self._embedded(number)))
            self._database.execute("DELETE FROM photos WHERE id = ?", (number,))
            self._database.execute("DELETE FROM vectors WHERE id = ?", (number,))
            self._set_code(number, b"")

    def _kept(self, content: str) -> _Embedded | None:
        if row := self._database.execute("SELECT id FROM photos WHERE content = ? LIMIT 1", (content,)).fetchone():
            return self._embedded(row[0])
        rows = self._database.execute("SELECT width, height, windows, code FROM previous WHERE content = ?", (content,))
        kept: _Embedded | None = rows.fetchone()
        return kept

    def _embedded(self, number: int) -> _Embedded:
        select = "SELECT width, height, windows FROM photos JOIN vectors USING (id) WHERE id = ?"
        width, height, windows = self._database.execute(select, (number,)).fetchone()
        block, slot = divmod(number, BLOCK)
        with self._database.blobopen("codes", "bits", block, readonly=True) as blob:
            blob.seek(slot * CODE_BYTES)
            return width, height, windows, blob.read(CODE_BYTES)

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
        database.executescript(_FIRST_SCHEMA)
        database.execute("INSERT INTO network VALUES (?, ?)", (network.name, network.revision))
        SearchIndex(database).upgrade()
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
