"""SkyRL's inference client without its HTTP, and the environment that a user would write."""

import asyncio
import hashlib
from collections.abc import Coroutine
from typing import Any

from skyrl.backends.skyrl_train.inference_servers.remote_inference_client import RemoteInferenceClient
from skyrl_gym.envs.base_text_env import BaseTextEnv

from .. import vocab
from ..inprocess.hardware import Hardware
from ..toys import tool_markup_tokens


def on_servers(call: Coroutine[Any, Any, Any]) -> Any:
    return asyncio.run_coroutine_threadsafe(call, Hardware.current.fleet.loop)


class Client(RemoteInferenceClient):
    @classmethod
    def of(cls, config: Any, tokenizer: Any) -> "Client":
        replicas = [Hardware.current.fleet.add() for _ in range(config.generator.inference_engine.num_engines)]
        names = [f"replica {index}" for index, _ in enumerate(replicas)]
        return cls(proxy_url="router", server_urls=names, data_parallel_size=1, tokenizer=tokenizer)

    async def _generate_single(
        self, prompt_token_ids: list[int], sampling_params: dict[str, Any], session_id: str, **_: Any
    ) -> dict[str, Any]:
        replicas = Hardware.current.fleet.replicas
        replica = replicas[hashlib.sha256(session_id.encode()).digest()[0] % len(replicas)]  # as the router hashes
        reply = await asyncio.wrap_future(on_servers(replica.generate(prompt_token_ids, sampling_params["max_tokens"])))
        return {
            "stop_reason": "stop" if reply.tokens[-1] == vocab.EOS else "length",
            "response_ids": reply.tokens,
            "response_logprobs": [reply.log_prob] * len(reply.tokens),
        }

    async def _call_all_servers(self, endpoint: str, *_: Any, **__: Any) -> dict[str, Any]:
        for replica in Hardware.current.fleet.replicas:
            routes = {"/pause": replica.freeze, "/reset_prefix_cache": replica.forget, "/resume": replica.resume}
            await asyncio.wrap_future(on_servers(routes[endpoint]()))
        return {}

    async def finish_session(self, session_id: str) -> None:
        pass


class Environment(BaseTextEnv):
    """Its steps block, and SkyRL runs them in a pool of threads. The last one computes the reward."""

    def __init__(self, tokenizer: Any, **_: Any) -> None:
        super().__init__()
        self.tokenizer = tokenizer
        self.calls = 0
        self.prompt = 0

    def init(self, prompt: list[dict[str, str]]) -> tuple[list[dict[str, str]], dict[str, Any]]:
        self.prompt = vocab.prompt_index(list(prompt[0]["content"].encode()))
        return prompt, {}

    def step(self, _action: str) -> dict[str, Any]:
        hardware = Hardware.current
        tools = hardware.world.tools
        if tools is None or self.calls == tools.calls:
            return {"observations": [], "reward": on_servers(hardware.score(self.prompt)).result(), "done": True}
        self.calls += 1
        on_servers(hardware.call_tool()).result()
        result = "a" * (tools.result_tokens - tool_markup_tokens(self.tokenizer))
        return {"observations": [{"role": "tool", "content": result}], "reward": 0.0, "done": False}
