"""What the trainer calls, each charging the world's costs to the clock: engine, model, reward and tool."""

import asyncio
import json
import random
import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import torch

from .. import vocab
from ..batching import Engine, Sequence
from ..trl_async import standins
from .clock import Clock
from .worlds import SyncWorld


class WholeBatches(Engine):
    def seconds_for(self, requests: list[tuple[int, int]]) -> float:
        """How long requests that arrive together take, given each one's prompt and completion in tokens."""
        unawaited: Any = SimpleNamespace(done=lambda: True)
        self.waiting.extend(Sequence(prompt, length, unawaited) for prompt, length in requests)
        elapsed_s = 0.0
        while self.running or self.waiting:
            self._begin_iteration(elapsed_s)
            self._end_iteration()
            elapsed_s = self.deadline
        return elapsed_s


class Workers:
    def __init__(self, world: SyncWorld, seed: str) -> None:
        self.world = world
        self.clock = Clock()
        self.rng = random.Random(seed)
        self.updates = 0
        self.updates_in_engine = 0  # that the engine's weights have had

    def complete(self, prompts: list[list[int]], max_tokens: int) -> list[list[int]]:
        world, replies = self.world, []
        for member, prompt in enumerate(prompts):
            difficulty = random.Random(f"{world.name}/{vocab.prompt_index(prompt)}")
            final = world.tools is None or prompt.count(vocab.TOOL_RESPONSE) >= world.tools.calls
            replies.append(vocab.reply(world.lengths.draw(difficulty, self.rng, max_tokens), member, final))
        requests = [(len(prompt), len(reply)) for prompt, reply in zip(prompts, replies, strict=True)]
        self.clock.charge("generation", WholeBatches(world.server).seconds_for(requests))
        return replies

    def finish_sync(self) -> None:
        self.updates_in_engine = self.updates
        self.clock.charge("sync", self.world.train.weight_sync_s)

    def take_over(self, model: Any, name: str) -> None:
        """Replace a model's forward pass with a table look-up, and charge each pass for the tokens it is given."""
        costs = self.world.train

        def forward(input_ids: torch.Tensor, attention_mask: torch.Tensor, **_: Any) -> standins.Scores:
            log_probs = model.lm_head.weight[:, 0][input_ids[:, 1:]] + vocab.LOG_PROB
            phase = "forward" if log_probs.requires_grad else name
            seconds = costs.forward_base_s + costs.forward_per_token_s * input_ids.numel()
            self.clock.charge(phase, seconds)
            self.clock.count(f"{phase}_tokens", input_ids.numel())
            self.clock.count(f"{phase}_padding_tokens", int((attention_mask == 0).sum()))
            if log_probs.requires_grad:
                log_probs.register_hook(lambda _: self.clock.charge("backward", seconds * costs.backward_over_forward))
            return standins.Scores(log_probs, -log_probs.detach())

        model.forward = forward

    def reward_function(self, group_size: int) -> Callable[..., list[float]]:
        costs = self.world.reward

        def reward(completions: list[Any], **_: Any) -> list[float]:
            for first in range(0, len(completions), group_size):
                share = min(1.0, (len(completions) - first) / group_size)  # a process may hold part of a group
                median_s = share * (costs.base_s + costs.per_sample_s * group_size)
                self.clock.charge("reward", median_s * self.rng.lognormvariate(0, costs.sigma))
            return [float(member % 2) for member in range(len(completions))]

        return reward

    def tools(self, markup_tokens: int) -> list[Callable[[], Any]] | None:
        costs = self.world.tools
        if costs is None:
            return None
        output = "b" * (costs.result_tokens - markup_tokens)

        def shell() -> str:
            """Run the next command."""
            self.clock.charge("tools", costs.median_s * self.rng.lognormvariate(0, costs.sigma))
            return output

        async def async_shell() -> str:
            """Run the next command."""
            end_s = self.clock.now_s + costs.median_s * self.rng.lognormvariate(0, costs.sigma)
            await asyncio.sleep(0)  # calls that are gathered all start before any ends
            self.clock.wait_until("tools", end_s)
            return output

        async_shell.__name__ = shell.__name__
        return [async_shell if self.world.async_tools else shell]

    def colocated_engine(self, **_: Any) -> SimpleNamespace:
        """Takes the place of vllm.LLM."""

        def generate(prompts: list[dict[str, list[int]]], sampling_params: Any, **_: Any) -> list[SimpleNamespace]:
            prompt_ids = [prompt["prompt_token_ids"] for prompt in prompts]
            best = {0: SimpleNamespace(rank=1, logprob=vocab.LOG_PROB)}
            return [
                SimpleNamespace(
                    prompt_token_ids=prompt, outputs=[SimpleNamespace(token_ids=reply, logprobs=[best] * len(reply))]
                )
                for prompt, reply in zip(prompt_ids, self.complete(prompt_ids, sampling_params.max_tokens), strict=True)
            ]

        runner = SimpleNamespace(model=SimpleNamespace(load_weights=ignore))
        core = SimpleNamespace(
            model_executor=SimpleNamespace(driver_worker=SimpleNamespace(model_runner=runner)),
            model_config=SimpleNamespace(max_model_len=self.world.server.max_model_len),
        )
        return SimpleNamespace(
            generate=generate, reset_prefix_cache=self.finish_sync, sleep=ignore, wake_up=ignore, llm_engine=core
        )

    def server_client(self, **_: Any) -> SimpleNamespace:
        """Takes the place of TRL's HTTP client."""

        def generate(prompts: list[list[int]], n: int, max_tokens: int, **_: Any) -> dict[str, Any]:
            replies = self.complete([prompt for prompt in prompts for _ in range(n)], max_tokens)
            logprobs = [[[vocab.LOG_PROB]] * len(reply) for reply in replies]
            return {"prompt_ids": prompts, "completion_ids": replies, "logprobs": logprobs}

        settings = {"logprobs_mode": "processed_logprobs", "return_sampling_mask": False}
        return SimpleNamespace(
            generate=generate,
            reset_prefix_cache=self.finish_sync,
            init_communicator=ignore,
            update_named_params=ignore,
            get_server_info=lambda: {"model_config": settings},
        )

    def stand_in_for_vllm(self) -> None:
        vars(sys.modules["trl.generation.vllm_generation"]).update(
            is_vllm_available=lambda min_version=None: min_version is None,
            LLM=self.colocated_engine,
            SamplingParams=SimpleNamespace,
            VLLMClient=self.server_client,
        )


def parse_reply(token_ids: list[int], **_: Any) -> dict[str, Any]:
    """Takes the place of the tokenizer's parser, which would take most of a run's processor time."""
    if token_ids[-len(vocab.TOOL_CALL) :] != vocab.TOOL_CALL:
        return {"role": "assistant"}
    return {"role": "assistant", "tool_calls": [{"type": "function", "function": json.loads(vocab.TOOL_CALL_BODY)}]}


def ignore(*_: Any, **__: Any) -> None:
    pass
