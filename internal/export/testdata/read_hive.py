"""Print, as JSON, the app_id of each row in a Hive-style folder, in the order of n."""

import json
import sys

import pyarrow.dataset  # type: ignore[import-untyped]

rows = pyarrow.dataset.dataset(sys.argv[1], partitioning="hive").to_table().sort_by("n")
json.dump(rows["app_id"].to_pylist(), sys.stdout)
