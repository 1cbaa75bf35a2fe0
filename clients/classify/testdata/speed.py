#!/usr/bin/env python3
"""Compare the speed of `tierbound classify` with eight keyword patterns in Python, on the same text.

    speed.py [FILE]

A .jsonl file gives the texts in its "text" members. With no file, the text is this repository's docs, each page as it
is and as a tool's result. The two take turns. The command reads the text repeated to 50 MB; "scanning" leaves out
what it takes to start and read one copy, as the patterns' time leaves out Python's start.
"""
import json
import os
import pathlib
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import time

ROOT = pathlib.Path(__file__).resolve().parents[3]
ROUNDS = 31
LARGE = 50_000_000
PATTERNS = [re.compile(rf"\b({words})\b", re.I) for words in (
    r"\d{3}-\d{2}-\d{4}",
    "surgery|MRI|diagnosis|prescription|oura|HRV",
    "bank account|runway|burn rate|salary|compensation",
    "partner|girlfriend|divorce|custody|intimate",
    "api[_-]?key|secret[_-]?key|sk-[a-z0-9]+",
    "competitor|acquisition|roadmap|fundraising",
    "attorney|lawsuit|NDA|settlement|litigation",
    "children|school|custody|co-?parent",
)]


def corpus() -> str:
    if len(sys.argv) > 1:
        text = pathlib.Path(sys.argv[1]).read_text(encoding="utf-8-sig")
        if sys.argv[1].endswith(".jsonl"):
            return "\n".join(json.loads(line)["text"] for line in text.split("\n") if line.strip())
        return text
    pages = [path.read_text(encoding="utf-8") for path in sorted((ROOT / "docs").glob("*.md"))]
    return "\n".join(pages + [json.dumps({"result": {"content": [{"type": "text", "text": page}]}}) for page in pages])


def patterns_speed(text: str) -> float:
    start = time.process_time()
    for pattern in PATTERNS:
        pattern.findall(text)
    return len(text.encode()) / (time.process_time() - start) / 1e6


def command_seconds(binary: str, path: str) -> float:
    """Return the CPU time, the kernel's included, of a whole run on one core."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([binary, "classify", path], env={**os.environ, "GOMAXPROCS": "1"}, stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    text = corpus()
    once = text.encode()
    many = once * max(2, LARGE // len(once))
    theirs, scanning, whole = [], [], []
    with tempfile.TemporaryDirectory() as folder:
        binary, small, large = (f"{folder}/{name}" for name in ("tierbound", "small", "large"))
        pathlib.Path(small).write_bytes(once)
        pathlib.Path(large).write_bytes(many)
        subprocess.run(["go", "build", "-o", binary, "./cmd/tierbound"], cwd=ROOT, check=True)
        start_up = min(command_seconds(binary, small) for _ in range(ROUNDS))
        for _ in range(ROUNDS):
            theirs.append(patterns_speed(text))
            seconds = command_seconds(binary, large)
            scanning.append((len(many) - len(once)) / (seconds - start_up) / 1e6)
            whole.append(len(many) / seconds / 1e6)
    print(f"patterns: median {statistics.median(theirs):.1f} MB/s, best {max(theirs):.1f}")
    for name, ours in ("scanning", scanning), ("with start-up", whole):
        ratios = [a / b for a, b in zip(ours, theirs)]
        print(f"{name}: median {statistics.median(ours):.0f} MB/s, best {max(ours):.0f};",
              f"median ratio {statistics.median(ratios):.1f}, ratio of the best {max(ours) / max(theirs):.1f}")


if __name__ == "__main__":
    main()
