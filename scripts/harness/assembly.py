"""Assembles version 2 Iceberg tables from PyIceberg's encoders, in shapes that no engine here writes on request."""

from collections.abc import Sequence
from itertools import batched
from pathlib import Path
from uuid import uuid4

import pyarrow as pa
import pyarrow.parquet as pq
from pyiceberg import manifest as spec
from pyiceberg.avro.file import AvroOutputFile
from pyiceberg.io.pyarrow import PyArrowFileIO, schema_to_pyarrow
from pyiceberg.partitioning import UNPARTITIONED_PARTITION_SPEC
from pyiceberg.schema import Schema
from pyiceberg.table.metadata import new_table_metadata
from pyiceberg.table.snapshots import Operation, Snapshot, Summary
from pyiceberg.table.sorting import UNSORTED_SORT_ORDER
from pyiceberg.typedef import Record
from pyiceberg.types import IntegerType, ListType, NestedField, StructType

SNAPSHOT_ID = 1
# Iceberg's Java library ends a block at about this many entries of a table with 20 columns.
ENTRIES_PER_BLOCK = 80


def _as_specified(field: NestedField) -> NestedField:
    """PyIceberg writes `equality_ids` as longs, which Iceberg's Java library cannot read."""
    ids = ListType(136, IntegerType(), element_required=True)
    return NestedField(field.field_id, field.name, ids) if field.name == "equality_ids" else field


def describe(path: Path, rows: int, size: int, **more: object) -> spec.DataFile:
    """The manifest's record of a Parquet file, which holds data unless `more` says otherwise."""
    fields = {"content": spec.DataFileContent.DATA, "file_format": spec.FileFormat.PARQUET, "partition": Record()}
    return spec.DataFile.from_args(2, file_path=str(path), record_count=rows, file_size_in_bytes=size, **fields | more)


class Assembly:
    """An unpartitioned table with one snapshot, whose files may have any sequence numbers."""

    def __init__(self, folder: Path, schema: Schema) -> None:
        self.folder = folder
        self.schema = schema
        for name in ("data", "deletes", "metadata"):
            (folder / name).mkdir(parents=True, exist_ok=True)

    def _write(self, folder: str, rows: pa.Table, schema: Schema, **more: object) -> spec.DataFile:
        path = self.folder / folder / f"{uuid4()}.parquet"
        pq.write_table(rows.cast(schema_to_pyarrow(schema)), path, compression="zstd")
        return describe(path, len(rows), path.stat().st_size, **more)

    def data(self, rows: pa.Table, **more: object) -> spec.DataFile:
        return self._write("data", rows, self.schema, **more)

    def equality_deletes(self, keys: pa.Table) -> spec.DataFile:
        schema = self.schema.select(*keys.column_names)
        ids = [field.field_id for field in schema.fields]
        return self._write("deletes", keys, schema, content=spec.DataFileContent.EQUALITY_DELETES, equality_ids=ids)

    def manifest(self, sequence_number: int, files: Sequence[spec.DataFile]) -> spec.ManifestFile:
        content = spec.ManifestContent(files[0].content != spec.DataFileContent.DATA)
        output = PyArrowFileIO().new_output(str(self.folder / f"metadata/{uuid4()}.avro"))
        record = spec.data_file_with_partition(StructType(), 2)
        layout = spec.manifest_entry_schema_with_data_file(2, StructType(*map(_as_specified, record.fields)))
        header = {
            "schema": self.schema.model_dump_json(),
            "partition-spec": "[]",
            "partition-spec-id": "0",
            "format-version": "2",
            "content": content.name.lower(),
            "avro.codec": "deflate",
        }
        added = {"status": spec.ManifestEntryStatus.ADDED, "snapshot_id": SNAPSHOT_ID}
        with AvroOutputFile[spec.ManifestEntry](output, layout, "manifest_entry", metadata=header) as writer:
            for block in batched(files, ENTRIES_PER_BLOCK):
                writer.write_block([spec.ManifestEntry.from_args(2, data_file=file, **added) for file in block])
        return spec.ManifestFile.from_args(
            2,
            manifest_path=output.location,
            manifest_length=len(output),
            partition_spec_id=0,
            content=content,
            sequence_number=sequence_number,
            min_sequence_number=sequence_number,
            added_snapshot_id=SNAPSHOT_ID,
            added_files_count=len(files),
            added_rows_count=sum(file.record_count for file in files),
            **{f"{status}_{unit}_count": 0 for status in ("existing", "deleted") for unit in ("files", "rows")},
        )

    def finish(self, manifests: Sequence[spec.ManifestFile], name: str = "v1") -> Path:
        """Writes a metadata file whose snapshot has these manifests."""
        newest = max(manifest.sequence_number for manifest in manifests)
        output = PyArrowFileIO().new_output(str(self.folder / f"metadata/snap-{uuid4()}.avro"))
        with spec.write_manifest_list(2, output, SNAPSHOT_ID, None, newest, "deflate") as writer:
            writer.add_manifests(list(manifests))
        data = [manifest for manifest in manifests if manifest.content == spec.ManifestContent.DATA]
        totals = {
            "total-records": str(sum(manifest.added_rows_count or 0 for manifest in data)),
            "total-data-files": str(sum(manifest.added_files_count or 0 for manifest in data)),
        }
        snapshot = Snapshot.model_validate(
            {
                "snapshot-id": SNAPSHOT_ID,
                "sequence-number": newest,
                "manifest-list": output.location,
                "summary": Summary(Operation.OVERWRITE, **totals),
                "schema-id": 0,
            }
        )
        table = new_table_metadata(self.schema, UNPARTITIONED_PARTITION_SPEC, UNSORTED_SORT_ORDER, str(self.folder))
        changes = {"snapshots": [snapshot], "current_snapshot_id": SNAPSHOT_ID, "last_sequence_number": newest}
        path = self.folder / f"metadata/{name}.metadata.json"
        path.write_text(table.model_copy(update=changes).model_dump_json())
        return path
