"""The benchmark's serving load in Vidur. Reads `benchmark_engine describe` on standard input and prints JSON.

Vidur's own timing models need profiles that it downloads. It is given the engine's iteration cost instead, which makes
the results comparable and spares it the look-ups. Its metrics and traces are off, and only its event loop is timed.
"""

import json
import logging
import sys
import tempfile
import time
from types import SimpleNamespace
from typing import Any

from vidur import config
from vidur.entities import Request
from vidur.execution_time_predictor import ExecutionTimePredictorRegistry
from vidur.request_generator import RequestGeneratorRegistry
from vidur.simulator import Simulator
from vidur.types import ExecutionTimePredictorType, RequestGeneratorType


class IterationCost:
    def __init__(self, model: SimpleNamespace) -> None:
        self.model = model

    def get_execution_time(self, batch: Any, _stage: int) -> SimpleNamespace:
        model = self.model
        sequences = len(batch.requests)
        prefills = [tokens for tokens in batch.num_q_tokens if tokens > 1]
        seconds = (
            model.base_s
            + model.per_sequence_s * sequences
            + model.per_context_token_s * (sum(batch.num_kv_tokens) - sequences + len(prefills))
            + model.per_prefill_token_s * sum(prefills)
        )
        return SimpleNamespace(total_time=seconds, model_time=seconds)


def make_simulator(model: SimpleNamespace, requests: list[Request], folder: str) -> Simulator:
    for registry, key, part in (
        (ExecutionTimePredictorRegistry, ExecutionTimePredictorType.RANDOM_FORREST, IterationCost(model)),
        (RequestGeneratorRegistry, RequestGeneratorType.SYNTHETIC, SimpleNamespace(generate=lambda: requests)),
    ):
        registry.unregister(key)
        registry.register(key, lambda *_, part=part, **__: part)
    # Eight GPUs to the replica, so that memory never limits the batch.
    cluster = config.ClusterConfig(
        replica_config=config.ReplicaConfig(num_pipeline_stages=1, tensor_parallel_size=8),
        replica_scheduler_config=config.SarathiSchedulerConfig(
            batch_size_cap=model.max_num_seqs, chunk_size=model.max_num_batched_tokens
        ),
    )
    metrics = config.MetricsConfig(write_metrics=False, enable_chrome_trace=False, output_dir=folder)
    return Simulator(config.SimulationConfig(cluster_config=cluster, metrics_config=metrics))


def main() -> None:
    logging.disable(logging.INFO)
    model = SimpleNamespace(**json.load(sys.stdin))
    requests = [Request(0.0, model.prompt_tokens, tokens) for tokens in model.first_lengths]
    with tempfile.TemporaryDirectory() as folder:
        simulator = make_simulator(model, requests, folder)
        start_s = time.process_time()
        simulator.run()
        spent_s = time.process_time() - start_s
    ends_s = [request.completed_at for request in requests]
    result = {"simulated_s": max(ends_s), "mean_rollout_s": sum(ends_s) / len(ends_s)}
    print(json.dumps({"processor_s": spent_s, "rollouts": len(requests), **result}))


if __name__ == "__main__":
    main()
