"""Unions stored sketches with DataSketches, and builds its own from the ids that they should hold.

Reads a JSON request on stdin and prints a JSON answer.
"""

import json
import sys

import datasketches as ds  # type: ignore[import-untyped]  # it ships no types

LG_K = 14


def describe(sketches: list[ds.theta_sketch]) -> dict[str, object]:
    union = ds.theta_union(LG_K)
    for sketch in sketches:
        union.update(sketch)
    result = union.get_result()
    return {
        "estimate": result.get_estimate(),
        "lower": result.get_lower_bound(2),
        "upper": result.get_upper_bound(2),
        "theta": result.theta64,
        "hashes": sorted(result),
    }


request = json.load(sys.stdin)
stored = [ds.compact_theta_sketch.deserialize(bytes.fromhex(blob)) for blob in request["sketches"]]
own = ds.update_theta_sketch(LG_K)
for user in request["ids"]:
    own.update(user)
print(json.dumps({"stored": describe(stored), "own": describe([own])}))
