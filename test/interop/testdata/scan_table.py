"""Scans an Iceberg table with pyiceberg. Reads a JSON request on stdin and prints a JSON answer."""

import json
import os
import sys
from datetime import date, datetime

from pyiceberg.table import StaticTable


def plain(value: object) -> object:
    """Spells the values that JSON lacks."""
    if isinstance(value, datetime):
        return round(value.timestamp() * 1_000_000)
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, bytes):
        return value.hex()
    raise TypeError(type(value))


request = json.load(sys.stdin)
# Without both, the library would ask AWS itself.
s3 = {"s3.endpoint": os.environ["AWS_ENDPOINT_URL"], "s3.region": "us-east-1"} if request["metadata"].startswith("s3:") else {}
table = StaticTable.from_metadata(request["metadata"], s3)
scan = table.scan(row_filter=request["filter"])
tasks = list(scan.plan_files())
answer = {
    "version": table.format_version,
    "types": {field.name: str(field.field_type) for field in table.schema().fields},
    "partitions": [str(field.transform) for field in table.spec().fields],
    "files": len(tasks),
    "deletes": sum(len(task.delete_files) for task in tasks),
    "rows": scan.to_arrow().to_pylist(),
}
print(json.dumps(answer, default=plain))
