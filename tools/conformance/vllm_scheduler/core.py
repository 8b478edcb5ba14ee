"""Takes vLLM's scheduler through each case as its engine core would, and writes down what it did."""

import dataclasses
import heapq
import json
import sys
import tempfile
from collections import deque
from importlib.metadata import version
from itertools import count
from pathlib import Path
from typing import Any

import torch
from transformers import Qwen2Config
from vllm import ModelRegistry
from vllm.config import CacheConfig, DeviceConfig, ModelConfig, SchedulerConfig, VllmConfig
from vllm.sampling_params import SamplingParams
from vllm.utils.hashing import sha256
from vllm.v1.core.kv_cache_utils import get_request_block_hasher, init_none_hash
from vllm.v1.core.single_type_kv_cache_manager import FullAttentionManager
from vllm.v1.kv_cache_interface import AttentionSpec, KVCacheConfig, KVCacheGroup, ManagerConfig
from vllm.v1.outputs import ModelRunnerOutput
from vllm.v1.request import Request
from vllm.v1.structured_output import StructuredOutputManager

from .cases import CASES, Case

MAX_MODEL_LEN = 16_384
STOP_TOKEN = 0
# Tokens in a block, and whether the next iteration is scheduled while one runs. The last pair is vLLM's default.
SETTINGS = [(16, False), (64, False), (64, True)]


class NoModel(torch.nn.Module):
    """Has the signatures by which vLLM knows a text generator. A real architecture would import its kernels."""

    def __init__(self, vllm_config: Any, prefix: str) -> None: ...
    def embed_input_ids(self, input_ids: Any) -> None: ...
    def forward(self, input_ids: Any, positions: Any) -> None: ...
    def compute_logits(self, hidden_states: Any) -> None: ...


def describe_model() -> ModelConfig:
    ModelRegistry.register_model(NoModel.__name__, NoModel)
    with tempfile.TemporaryDirectory() as folder:
        Qwen2Config(architectures=[NoModel.__name__]).save_pretrained(folder)
        return ModelConfig(model=folder, skip_tokenizer_init=True, max_model_len=MAX_MODEL_LEN, dtype="float32")


def build_scheduler(model: ModelConfig, case: Case, block_tokens: int, async_scheduling: bool) -> Any:
    limits = SchedulerConfig(
        max_model_len=MAX_MODEL_LEN,
        is_encoder_decoder=False,
        max_num_seqs=case.max_num_seqs,
        max_num_batched_tokens=case.max_num_batched_tokens,
        async_scheduling=async_scheduling,
    )
    cache = CacheConfig(block_size=block_tokens, enable_prefix_caching=case.prefix_caching)
    config = VllmConfig(
        model_config=model, scheduler_config=limits, cache_config=cache, device_config=DeviceConfig("cpu")
    )
    cache.num_gpu_blocks = case.kv_cache_tokens // block_tokens + 1  # one block is never handed out
    layer = AttentionSpec(block_size=block_tokens, num_kv_heads=1, head_size=1, dtype=torch.float32)
    group = KVCacheGroup(
        {"layer": layer}, ManagerConfig(FullAttentionManager, FullAttentionManager.Params()), block_tokens
    )
    memory = KVCacheConfig(num_blocks=cache.num_gpu_blocks, kv_cache_tensors=[], kv_cache_groups=[group])
    return limits.get_scheduler_cls()(config, memory, StructuredOutputManager(config), block_tokens)


class Clients:
    """The conversations of a case: which is due to send a turn, and when each turn ended."""

    def __init__(self, case: Case, block_tokens: int) -> None:
        self.conversations = case.conversations()
        self.hasher = get_request_block_hasher(block_tokens, sha256) if case.prefix_caching else None
        self.unstarted = deque(range(len(self.conversations)))
        self.due: list[tuple[int, int, int]] = []  # the tick, the order in which they fell due, the conversation
        self.order = count()
        self.requests: dict[str, tuple[int, Request]] = {}  # each with its conversation
        # A group's prompt repeats one token and a conversation another, so that nothing else is shared.
        self.histories = [[1 + one.group] * one.prompt_tokens for one in self.conversations]
        self.finish_ticks: list[list[int]] = [[] for _ in self.conversations]
        for _ in range(case.slots):
            self.start_next(0)

    def own_token(self, index: int) -> int:
        return 1 + len(self.conversations) + index

    def start_next(self, tick: int) -> None:
        if self.unstarted:
            index = self.unstarted.popleft()
            heapq.heappush(self.due, (max(tick, self.conversations[index].arrival_tick), next(self.order), index))

    def send_due(self, tick: int, scheduler: Any) -> None:
        while self.due and self.due[0][0] <= tick:
            index = heapq.heappop(self.due)[2]
            sampling = SamplingParams(max_tokens=MAX_MODEL_LEN, stop_token_ids=[STOP_TOKEN])
            request = Request(str(len(self.requests)), self.histories[index], sampling, None, block_hasher=self.hasher)
            self.requests[request.request_id] = index, request
            scheduler.add_request(request)

    def sample(self, name: str) -> list[int]:
        """What a model would return for a request that has just been scheduled."""
        index, request = self.requests[name]
        if request.is_prefill_chunk:
            return []
        length = self.conversations[index].turn_tokens[len(self.finish_ticks[index])]
        is_last = request.num_computed_tokens + 1 >= request.num_prompt_tokens + length
        return [STOP_TOKEN if is_last else self.own_token(index)]

    def receive(self, name: str, tick: int) -> None:
        index, request = self.requests[name]
        conversation, ends = self.conversations[index], self.finish_ticks[index]
        if request.num_output_tokens != conversation.turn_tokens[len(ends)]:
            raise RuntimeError(f"conversation {index} got a turn of the wrong length")
        ends.append(tick)
        if len(ends) == len(conversation.turn_tokens):
            self.start_next(tick)
            return
        self.histories[index] = [*request.all_token_ids, *[self.own_token(index)] * conversation.tool_tokens]
        heapq.heappush(self.due, (tick + conversation.tool_ticks, next(self.order), index))


class Core:
    """Stands in for vLLM's engine core: it keeps the scheduled batches in line, and ends one at every tick."""

    def __init__(self, scheduler: Any, clients: Clients) -> None:
        self.scheduler = scheduler
        self.clients = clients
        self.batches: deque[tuple[Any, ModelRunnerOutput]] = deque()
        self.decoding: set[str] = set()
        self.iterations = self.prefilled_tokens = self.preempted_by_syncs = 0

    def fill(self) -> None:
        while len(self.batches) < self.scheduler.vllm_config.max_concurrent_batches and self.scheduler.has_requests():
            batch = self.scheduler.schedule()
            tokens = batch.num_scheduled_tokens
            output = ModelRunnerOutput(list(tokens), sampled_token_ids=[self.clients.sample(name) for name in tokens])
            if not tokens:
                self.scheduler.update_from_output(batch, output)
                return
            self.batches.append((batch, output))
            self.iterations += 1
            self.decoding -= {request.req_id for request in batch.scheduled_new_reqs}  # resumed ones too
            self.prefilled_tokens += sum(tokens[name] for name in tokens.keys() - self.decoding)
            self.decoding |= {name for name, sampled in zip(tokens, output.sampled_token_ids, strict=True) if sampled}

    def end_iteration(self, tick: int) -> None:
        for outputs in self.scheduler.update_from_output(*self.batches.popleft()).values():
            for output in outputs.outputs:
                if output.finished:
                    self.clients.receive(output.request_id, tick)

    def run(self, sync_every_ticks: int) -> None:
        pausing = False
        for tick in count():
            if self.batches:
                self.end_iteration(tick)
            if not (self.batches or self.clients.due or self.scheduler.has_unfinished_requests()):
                return
            pausing |= sync_every_ticks > 0 and tick % sync_every_ticks == 0
            if not pausing:
                self.fill()  # the server does not wait for its clients
            elif not self.batches:
                self.preempted_by_syncs += len(self.scheduler.running)
                self.scheduler.reset_prefix_cache(reset_running_requests=True)
                pausing = False
            self.clients.send_due(tick, self.scheduler)
            if not self.batches:
                self.fill()


def record(model: ModelConfig, case: Case, block_tokens: int, async_scheduling: bool) -> dict[str, Any]:
    clients = Clients(case, block_tokens)
    core = Core(build_scheduler(model, case, block_tokens, async_scheduling), clients)
    core.run(case.sync_every_ticks)
    return {
        "block_tokens": block_tokens,
        "async_scheduling": async_scheduling,
        "iterations": core.iterations,
        "prefilled_tokens": core.prefilled_tokens,
        "preemptions": sum(one.num_preemptions for _, one in clients.requests.values()) - core.preempted_by_syncs,
        "finish_ticks": clients.finish_ticks,
    }


def main(out: Path, names: list[str]) -> None:
    init_none_hash(sha256)
    model = describe_model()
    out.mkdir(parents=True, exist_ok=True)
    for case in (case for case in CASES if case.name in names):
        runs = [record(model, case, *setting) for setting in SETTINGS]
        recording = {
            "vllm": version("vllm"),
            "case": dataclasses.asdict(case),
            "conversations": case.conversations(),
            "runs": runs,
        }
        (out / f"{case.name}.json").write_text(json.dumps(recording, separators=(",", ":")) + "\n")
        print(case.name, *("{iterations}/{prefilled_tokens}/{preemptions}".format(**run) for run in runs), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
