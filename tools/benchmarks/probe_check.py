"""Holds a probe's file against its server: usage: probe_check.py GRPOSIM URL FILE CONCURRENCY...

Each concurrency is kept up by clients that send a new request as soon as one ends, so that prefill and decoding mix as
they do in training. It shares no code with the probe.
"""

import http.client
import json
import random
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

INPUT_TOKENS, OUTPUT_TOKENS, SECONDS = 96, 160, 10


def request_s(url: str, output_tokens: int) -> float:
    prompt = [random.randrange(260, 500) for _ in range(INPUT_TOKENS)]
    body = {"prompt": prompt, "max_tokens": output_tokens, "ignore_eos": True, "temperature": 1.0}
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    began_s = time.monotonic()
    connection.request("POST", "/v1/completions", json.dumps(body), {"Content-Type": "application/json"})
    assert json.load(connection.getresponse())["usage"]["completion_tokens"] == output_tokens
    connection.close()
    return time.monotonic() - began_s


def measured_rate(url: str, concurrency: int) -> float:
    """Output tokens per second. A client's first request only spreads it out, and its last only keeps up the load."""
    counted = [False] * concurrency

    def client(index: int) -> float:
        request_s(url, 1 + OUTPUT_TOKENS * index // concurrency)
        times_s: list[float] = []
        while sum(times_s) < SECONDS:
            times_s.append(request_s(url, OUTPUT_TOKENS))
        counted[index] = True
        while not all(counted):
            request_s(url, OUTPUT_TOKENS)
        return OUTPUT_TOKENS * len(times_s) / sum(times_s)

    with ThreadPoolExecutor(concurrency) as pool:
        return sum(pool.map(client, range(concurrency)))


def predicted_rate(program: str, file: str, concurrency: int) -> float:
    load = [f"--concurrency={concurrency}", f"--input-tokens={INPUT_TOKENS}", f"--output-tokens={OUTPUT_TOKENS}"]
    answer = subprocess.run(
        [program, "estimate", "--server-log", file, *load, "--json"], capture_output=True, check=True
    )
    return float(json.loads(answer.stdout)["output_tokens_per_second"]["value"])


if __name__ == "__main__":
    program, url, file, *loads = sys.argv[1:]
    for concurrency in map(int, loads):
        predicted, measured = predicted_rate(program, file, concurrency), measured_rate(url, concurrency)
        print(f"{concurrency} at once: {predicted:.0f} tokens/s for {measured:.0f} ({predicted / measured - 1:+.1%})")
