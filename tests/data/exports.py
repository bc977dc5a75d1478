"""Writes the fixtures in `exports`. It needs numpy, scipy and pyarrow."""

import datetime
import uuid
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import scipy.sparse

FOLDER = Path(__file__).with_name("exports")
FOLDER.mkdir(exist_ok=True)
ROWS = [[2, -1], [0, 0], [0, 3]]
MATRIX = np.array(ROWS)
IDS = [7, 8, 9]


def parquet(name: str, **columns: object) -> None:
    pq.write_table(pa.table(columns), FOLDER / name, compression="brotli", store_schema=False, write_statistics=False)


USERS = [uuid.UUID(int=(0xF0 << 120) + 1).bytes, uuid.UUID(int=2).bytes, None]
ITEMS = pa.array([Decimal(121), Decimal(2**60 + 1), Decimal(5)], pa.decimal128(38, 9))
NOON = pa.array([datetime.datetime(2024, 1, 2, 12, tzinfo=datetime.UTC)] * 3, pa.timestamp("ns", "UTC"))
parquet("uuids.parquet", user_id=pa.array(USERS, pa.uuid()), item_id=ITEMS, event_timestamp=NOON)
parquet("bytes.parquet", user_id=pa.array(USERS, pa.binary()), item_id=ITEMS, event_timestamp=NOON)
parquet("floats.parquet", user_id=[1.0, float("nan"), 22.0], item_id=["NA", "b", "c"], rating=[True, True, False])
parquet("rounded.parquet", user_id=[float(2**60)], item_id=[1])

parquet("wide.parquet", price=[9.5, 1.0, 2.0], sku=IDS, e0=MATRIX[:, 0], e1=MATRIX[:, 1], title=["a", "b", "c"])
parquet(
    "lists.parquet",
    item_id=IDS,
    tags=[["a"], [], ["b"]],
    sizes=[[1], [2, 3], []],
    v=pa.array(ROWS, pa.list_(pa.int8())),
)
VECTOR = pa.struct(
    [("type", pa.int8()), ("size", pa.int32()), ("indices", pa.list_(pa.int32())), ("values", pa.list_(pa.float64()))]
)
DENSE_AND_SPARSE = [{"type": 1, "values": [2, -1]}, None, {"type": 0, "size": 2, "indices": [1], "values": [3]}]
parquet("spark.parquet", id=IDS, features=pa.array(DENSE_AND_SPARSE, VECTOR))

np.save(FOLDER / "n_1_d.npy", MATRIX.astype(np.int8)[:, None, :])
np.save(FOLDER / "bool.npy", MATRIX > 0)
np.save(FOLDER / "text_ids.npy", np.array(["7", "8é", "9"]))
np.save(FOLDER / "integer_ids.npy", np.array([7, 2**63 + 1], np.uint64))
np.savez_compressed(FOLDER / "with_ids.npz", item_ids=IDS[::-1], vectors=MATRIX[::-1].astype(np.float32))
np.savez(FOLDER / "two.npz", text=MATRIX, image=MATRIX[:, :1])
for name in ["csr", "csc", "coo"]:
    scipy.sparse.save_npz(FOLDER / f"{name}.npz", scipy.sparse.coo_matrix(MATRIX).asformat(name))
