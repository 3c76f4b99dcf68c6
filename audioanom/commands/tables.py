"""Tables in the format that their suffix names: JSON lines, Parquet, or else CSV."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from audioanom.commands.outputs import Kind
from audioanom.files import as_path_cell, csv_table, replacing

PARQUET_GROUP_ROWS = 100_000  # held in memory before they are written
NO_FILE = rb"(?!)"  # a pattern that nothing matches

Row = Sequence[Any]
WriteRows = Callable[[Iterable[Row]], None]


@dataclass(frozen=True)
class Table:
    name: str  # for messages
    columns: Mapping[str, str]  # with Arrow's name for each type; the first is the file

    def kind(self, path: Path | None) -> Kind:
        """How to recognise an earlier table of this kind at `path`."""
        if path and path.suffix.lower() == ".parquet":
            return Kind(self.name, b"PAR1" if self._is_in_parquet(path) else NO_FILE)
        names = [name.encode() for name in self.columns]
        as_json = rb"\{" + rb"[^\n]*".join(b'"%b": ' % name for name in names)
        return Kind(self.name, b",".join(names) + rb"\b|" + as_json)

    @contextmanager
    def writer(self, path: Path | None) -> Iterator[WriteRows]:
        """The file appears once it is whole. None is an empty cell, and no path writes nothing."""
        if not path:
            yield lambda rows: None
        elif path.suffix.lower() == ".parquet":
            yield from self._parquet(path)
        elif path.suffix.lower() == ".jsonl":
            with replacing(path, keep_hard_links=True) as partial, partial.open("w") as file:
                yield lambda rows: file.writelines(f"{json.dumps(self._named(r))}\n" for r in rows)
        else:
            with csv_table(path, self.columns) as table:
                cell = lru_cache(1)(as_path_cell)
                yield lambda rows: table.writerows((cell(file), *rest) for file, *rest in rows)

    def _named(self, row: Row) -> dict[str, Any]:
        return dict(zip(self.columns, (str(row[0]), *row[1:]), strict=True))

    def _parquet(self, path: Path) -> Iterator[WriteRows]:
        import pyarrow as pa  # type: ignore[import-untyped]
        from pyarrow import parquet

        schema, held = pa.schema(self.columns), list[dict[str, Any]]()

        def write(rows: Iterable[Row]) -> None:
            for file, *rest in rows:  # Parquet's text must be valid UTF-8, which a name may not be
                held.append(self._named([os.fsencode(file).decode(errors="replace"), *rest]))
                if len(held) >= PARQUET_GROUP_ROWS:
                    flush()

        def flush() -> None:
            writer.write_table(pa.Table.from_pylist(held, schema))
            held.clear()

        with (
            replacing(path, keep_hard_links=True) as partial,
            partial.open("wb") as stream,
            parquet.ParquetWriter(stream, schema) as writer,
        ):
            yield write
            flush()

    def _is_in_parquet(self, path: Path) -> bool:
        """Its columns are named at its end."""
        from pyarrow import parquet

        if path.is_file():
            with suppress(OSError, ValueError), path.open("rb") as file:
                return bool(parquet.read_schema(file).names == [*self.columns])
        return False
