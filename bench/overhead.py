"""What the runtime costs per call and per operator, beside GStreamer, DALI and bare launches."""

import importlib.util
import json
import shutil
from typing import Any

from _common import BUILD, best_of, machine, missing, run, table, time_command

Results = dict[str, dict[str, float]]


def vp_times() -> Results:
    """The best of several runs of each benchmark, in nanoseconds."""
    options = ["--benchmark_format=json", "--benchmark_repetitions=3", "--benchmark_min_time=0.1"]
    best: Results = {}
    for row in json.loads(run(BUILD / "bin/bench_overhead", *options))["benchmarks"]:
        if row["run_type"] == "iteration":
            name = row["name"].replace("/process_time", "").replace("/real_time", "")
            times = best.setdefault(name, {})
            for clock in ("cpu", "real"):
                times[clock] = min(row[f"{clock}_time"], times.get(clock, float("inf")))
    return best


def gstreamer_per_operator() -> float:
    buffers = 50_000

    def seconds(operators: int) -> float:
        chain = f"fakesrc num-buffers={buffers}" + " ! identity" * operators + " ! fakesink"
        return time_command("gst-launch-1.0", "-q", *chain.split()).cpu

    return (seconds(100) - seconds(10)) / 90 / buffers * 1e9


def dali_per_operator() -> float:
    dali: Any = importlib.import_module("nvidia.dali")
    batches = 500

    def seconds(operators: int) -> float:
        pipe = dali.Pipeline(1, 1, None, exec_async=False, exec_pipelined=False, exec_dynamic=False)
        with pipe:
            item = dali.fn.random.uniform(shape=[1])
            for _ in range(operators):
                item = dali.fn.copy(item)
            pipe.set_outputs(item)
        pipe.build()
        return best_of(lambda: all(pipe.run() for _ in range(batches))).cpu

    return (seconds(100) - seconds(10)) / 90 / batches * 1e9


def report_cpu(vp: Results) -> None:
    def slope(name: str, batch: int, few: int = 10, many: int = 100) -> float:
        added = vp[f"{name}/{many}/{batch}/1"]["cpu"] - vp[f"{name}/{few}/{batch}/1"]["cpu"]
        return added / (many - few) / batch

    rows = [
        ("a call from C, with its output's allocation and release", vp["cpu_call"]["cpu"]),
        ("one more operator in a chain, batch 1", slope("chain", 1)),
        ("the same, from 100 to 1,000 operators", slope("chain", 1, 100, 1000)),
        ("the same per item, batch 32", slope("chain", 32)),
        ("one more in-order operator, batch 1", slope("serial_chain", 1)),
        ("the same per item, batch 32", slope("serial_chain", 32)),
    ]
    if shutil.which("gst-launch-1.0"):
        rows.append(("GStreamer: one more `identity`", gstreamer_per_operator()))
    else:
        missing("GStreamer", "gst-launch-1.0 is not installed")
    if importlib.util.find_spec("nvidia") and importlib.util.find_spec("nvidia.dali"):
        rows.append(("DALI: one more `fn.copy`, synchronous executor", dali_per_operator()))
    else:
        missing("DALI", "nvidia.dali is not installed")
    table(f"CPU time on {machine()}", ["", "ns"], [(name, f"{ns:.0f}") for name, ns in rows])

    counts = (1, 2, 4, 8, 16)
    scaling = [
        [label, *(f"{vp[f'{name}/1/32/{n}']['real'] / 32_000:.2f}" for n in counts)]
        for name, label in (("threads", "an operator of arithmetic"), ("tiny", "one that adds 1"))
    ]
    table("Microseconds an item in a pipeline, by threads", ["", *map(str, counts)], scaling)


def report_cuda(vp: Results) -> None:
    launch, loop = (vp[f"cuda_launches/{count}"]["real"] for count in (1, 16))
    rows = [("a bare launch", launch, "")]
    for name, label in (("host", "the host's"), ("own", "vp's")):
        call = vp[f"cuda_call_{name}_stream"]["real"]
        rows.append((f"a call from C on {label} stream", call, f"{call - launch:+.0f} ns"))
    rows.append(("16 launches by hand", loop, ""))
    chain = vp["cuda_chain/16/1/4"]["real"]
    rows.append(("a pipeline of the same 16, per batch", chain, f"{loop / chain:.1f}x faster"))
    table("CUDA", ["", "ns", "against by hand"], [(a, f"{ns:.0f}", c) for a, ns, c in rows])


def main() -> None:
    vp = vp_times()
    report_cpu(vp)
    if "cuda_launches/1" in vp:
        report_cuda(vp)
    else:
        missing("CUDA", "there is no usable GPU")


if __name__ == "__main__":
    main()
