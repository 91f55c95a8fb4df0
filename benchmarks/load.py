"""Mixed good and bad requests from many clients, against a server of its own on loopback.

python benchmarks/load.py CORPUS --requests 10000 --clients 32
"""

import argparse
import http.client
import json
import random
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from common import FORM, corpus_rows, form_body, memory_mb, row, server

from unspoof import Checker
from unspoof.data.splits import evenly_spaced


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--model", default="default")
    parser.add_argument("--requests", type=int, default=10_000)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--good", type=float, default=0.4, help="Share of readable photos.")
    args = parser.parse_args()
    photos = [
        Path(s.path).read_bytes()
        for s in evenly_spaced(corpus_rows(args.corpus, "dev", "webcam"), 50)
    ]
    results = Checker(args.model).check_many(photos)
    good = [(form_body(p), 200, r.verdict, r.score) for p, r in zip(photos, results, strict=True)]
    unreadable = (b"", b"not a photo", photos[0][:4000], b"\0\0\0\x18ftypmp42" + bytes(500))
    bad = [(form_body(content), 422, "error", None) for content in unreadable]
    bad += [(b"not a form", 400, "error", None), (form_body(bytes(1_100_000)), 413, "error", None)]
    memory: list[float] = []

    def client(seed: int) -> Counter[str]:
        rng, outcomes = random.Random(seed), Counter[str]()
        connection = http.client.HTTPConnection("127.0.0.1", port, timeout=120)
        for _ in range(seed, args.requests, args.clients):
            body, *expected = rng.choice(good if rng.random() < args.good else bad)
            connection.request("POST", "/v1/check", body, FORM)
            response = connection.getresponse()
            answer = json.loads(response.read())
            right = [response.status, answer["verdict"], answer["score"]] == expected
            outcomes[f"{response.status} {'right' if right else 'WRONG'}"] += 1
            memory.append(memory_mb(process.pid, "VmRSS"))
        return outcomes

    with server("--model", args.model, "--max-upload-mb", "1") as (process, port):
        started = time.perf_counter()
        with ThreadPoolExecutor(args.clients) as pool:
            outcomes = sum(pool.map(client, range(args.clients)), Counter())
        row("seconds", f"{time.perf_counter() - started:.0f}")
    row("answers", dict(sorted(outcomes.items())))
    row("MB after each tenth", [round(memory[len(memory) * n // 10 - 1]) for n in range(1, 11)])
    row("exit status after SIGTERM", process.returncode)
    raise SystemExit(bool(process.returncode) or any("WRONG" in name for name in outcomes))


if __name__ == "__main__":
    main()
