"""Stands in for what verl puts on GPUs: the training workers and vLLM. The reward is here too."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any, TypeAlias

import torch
from hydra.utils import get_class
from tensordict import TensorDict
from transfer_queue import KVBatchMeta
from verl.checkpoint_engine import CheckpointEngine, CheckpointEngineRegistry
from verl.experimental.agent_loop import agent_loop
from verl.single_controller import ray as controller
from verl.utils.tensordict_utils import get_tensordict
from verl.workers.rollout.replica import RolloutReplica, RolloutReplicaRegistry, TokenOutput

from .. import vocab
from ..inprocess.hardware import Hardware, Sample
from ..inprocess.servers import Replica
from ..rebinding import rebind
from . import store
from .actors import Handle

Batch: TypeAlias = KVBatchMeta | TensorDict  # from the V1 trainer, and from the fully async one
locate = cache(get_class)


class Server:
    """The methods of verl's vLLM actor. Sleeping, waking and freeing the cache take no time."""

    def __init__(self, replica: Replica) -> None:
        self.replica = replica

    async def generate(self, prompt_ids: list[int], sampling_params: dict[str, Any], **_: Any) -> TokenOutput:
        reply = await self.replica.generate(prompt_ids, sampling_params["max_tokens"])
        return TokenOutput(
            token_ids=reply.tokens,
            log_probs=[reply.log_prob] * len(reply.tokens),
            stop_reason="aborted" if reply.aborted else "completed",
            extra_fields={"global_steps": self.replica.version},
        )

    async def abort_all_requests(self, **_: Any) -> None:
        await self.replica.pause()

    async def resume_generation(self) -> None:
        await self.replica.resume()

    async def sleep(self) -> None:
        pass

    wake_up = release_kv_cache = resume_kv_cache = sleep


class StandInReplica(RolloutReplica):
    async def launch_servers(self) -> None:
        fleet = Hardware.current.fleet
        replica = fleet.add()
        self.workers[0].replicas.append(replica)
        self._server_address = f"replica-{self.replica_rank}"
        self._server_handle = Handle(Server(replica), fleet.loop)
        self.servers = [self._server_handle]


def samples_of(batch: Batch) -> list[Sample]:
    names = ("input_ids", "response_mask", "rollout_log_probs")
    if isinstance(batch, KVBatchMeta):
        rows = [tuple(store.FIELDS[key][name] for name in names) for key in batch.keys]
    else:
        rows = list(zip(*(batch[name].unbind() for name in names), strict=True))
    return [
        Sample(ids.tolist(), int(mask.sum()), float(log_probs[mask.bool()].double().mean()))
        for ids, mask, log_probs in rows
    ]


class WorkerGroup:
    """One object plays every rank. Copying the weights to the host and back takes no time."""

    def __init__(self, resource_pool: Any = None, worker_handles: Any = None, **_: Any) -> None:
        self.workers = worker_handles or [self] * resource_pool.world_size
        self.world_size = len(self.workers)
        self.receives_weights = worker_handles is not None  # verl gathers the replicas' workers for each sync
        self.replicas: list[Replica] = []  # on the same GPUs
        self._dispatch_info = {"actor": list(range(self.world_size))}

    def spawn(self, prefix_set: list[str]) -> dict[str, "WorkerGroup"]:
        return dict.fromkeys(prefix_set, self)

    def init_model(self, *_: Any, **__: Any) -> list[None]:
        return []

    execute_checkpoint_engine = save_model_to_cpu = restore_model_from_cpu = clear_cpu_model = init_model

    def update_weights(self, global_steps: int, mode: str | None = None) -> list[None]:
        if self.receives_weights or mode == "naive":
            replicas = [replica for worker in self.workers for replica in worker.replicas]
            Hardware.current.send_weights(replicas, global_steps)
        return []

    def _for_each_mini_batch(self, samples: list[Sample], work: Callable[[list[list[Sample]]], None]) -> None:
        """verl has ordered the batch so that each rank gets a run of it, which the rank cuts into mini-batches."""
        options = Hardware.current.options
        size = options["actor_rollout_ref.actor.ppo_mini_batch_size"] * options["actor_rollout_ref.rollout.n"]
        share, row = len(samples) // self.world_size, size // self.world_size
        for start in range(0, share, row):
            work([samples[rank * share + start :][:row] for rank in range(self.world_size)])

    def compute_log_prob(self, batch: KVBatchMeta) -> KVBatchMeta:
        samples = samples_of(batch)
        self._for_each_mini_batch(samples, Hardware.current.infer)
        for key, sample in zip(batch.keys, samples, strict=True):
            log_probs = torch.full((len(sample.token_ids),), vocab.LOG_PROB)
            store.FIELDS[key].update(log_probs=log_probs, entropy=-log_probs)
        return batch

    def update_actor(self, batch: Batch) -> TensorDict:
        self._for_each_mini_batch(samples_of(batch), Hardware.current.update)
        return get_tensordict({}, {"metrics": {"mfu": 0.0}})


class Broadcast(CheckpointEngine):
    @classmethod
    def build_topology(cls, *_: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        return {}, {}


async def compute_score(ground_truth: int, **_: Any) -> float:
    return await Hardware.current.score(ground_truth)


def instantiate(config: dict[str, str], **arguments: Any) -> Any:
    """Hydra's own would spend more processor time on each rollout than all the rest of verl does."""
    return locate(config["_target_"])(**arguments)


def install() -> None:
    """Call it after the trainers are imported."""
    agent_loop.hydra = SimpleNamespace(utils=SimpleNamespace(instantiate=instantiate))
    RolloutReplicaRegistry.register("vllm", lambda: StandInReplica)
    CheckpointEngineRegistry.register("nccl")(Broadcast)
    controller.ResourcePoolManager._check_resource_available = lambda _: None
    rebind(
        [(controller.RayWorkerGroup, WorkerGroup), (controller.create_colocated_worker_cls, lambda class_dict: None)]
    )
