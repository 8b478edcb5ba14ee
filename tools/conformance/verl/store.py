"""Stands in for TransferQueue, the key-value store through which the V1 trainer and its rollouts meet."""

from collections import defaultdict
from typing import Any

import torch
import transfer_queue
from tensordict import TensorDict
from transfer_queue import KVBatchMeta

from ..events import record

TAGS: dict[str, dict[str, dict[str, Any]]] = defaultdict(dict)  # by partition and key
FIELDS: dict[str, dict[str, Any]] = defaultdict(dict)  # by key and name


def kv_batch_put(
    keys: list[str], partition_id: str, fields: TensorDict | None = None, tags: list[dict[str, Any]] | None = None
) -> KVBatchMeta:
    for position, key in enumerate(keys):
        TAGS[partition_id].setdefault(key, {}).update(tags[position] if tags else {})
    for name, column in () if fields is None else fields.items():
        for key, value in zip(keys, column.unbind() if torch.is_tensor(column) else column.tolist(), strict=True):
            FIELDS[key][name] = value
    return KVBatchMeta(keys=list(keys), tags=[TAGS[partition_id][key] for key in keys], partition_id=partition_id)


def kv_batch_get(keys: list[str], partition_id: str, select_fields: list[str]) -> TensorDict:
    from verl.utils.tensordict_utils import get_tensordict

    columns = {name: [FIELDS[key][name] for key in keys] for name in select_fields if name in FIELDS[keys[0]]}
    return get_tensordict(
        {
            name: torch.nested.as_nested_tensor(rows, layout=torch.jagged) if torch.is_tensor(rows[0]) else rows
            for name, rows in columns.items()
        }
    )


def kv_list(partition_id: str | None = None) -> dict[str, dict[str, dict[str, Any]]]:
    partitions = [name for name in TAGS if partition_id in (None, name)]
    return {name: {key: dict(tag) for key, tag in list(TAGS[name].items())} for name in partitions}


def kv_clear(keys: list[str], partition_id: str) -> None:
    """A rollout that leaves without advantages was never trained on."""
    record("dropped", samples=sum("responses" in FIELDS[key] and "advantages" not in FIELDS[key] for key in keys))
    for key in keys:
        del TAGS[partition_id][key], FIELDS[key]


async def async_kv_batch_put(**arguments: Any) -> None:
    kv_batch_put(**arguments)


async def async_kv_put(key: str, partition_id: str, tag: dict[str, Any]) -> None:
    TAGS[partition_id][key].update(tag)


def install() -> None:
    calls = (kv_batch_put, kv_batch_get, kv_list, kv_clear, async_kv_batch_put, async_kv_put)
    vars(transfer_queue).update({call.__name__: call for call in calls}, init=lambda *_: None, close=lambda: None)
