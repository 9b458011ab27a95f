"""What Python adds: eager calls beside PyTorch and apache-tvm-ffi, iteration beside C, import."""

import sys
import time
import timeit
from collections.abc import Callable
from importlib.util import find_spec
from typing import Any

import numpy as np
import torch

from _common import BUILD, DATA, have_gpu, machine, missing, run, table

import vp  # isort: skip (_common has put this build on the path)

HOST = BUILD / "bench/bench_python_host"
PROBE = BUILD / "tests/python/libprobe.so"

# The same work as probe.scale, with the checks that an operator has to make for itself there.
TVM_SCALE = """
void scale(tvm::ffi::TensorView x, tvm::ffi::TensorView y, double factor) {
    DLDataType f32{kDLFloat, 32, 1};
    TVM_FFI_ICHECK(x.dtype() == f32 && y.dtype() == f32 && x.numel() == y.numel());
    TVM_FFI_ICHECK(x.IsContiguous() && y.IsContiguous());
    for (int64_t i = 0; i < x.numel(); i++)
        static_cast<float *>(y.data_ptr())[i] = static_cast<float *>(x.data_ptr())[i] * factor;
}
"""


def nanoseconds(
    statements: list[str], names: dict[str, Any], burst: int, settle: Callable[[], object] = int
) -> list[float]:
    """The least time of each statement, taking turns so that all meet the same noise."""
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    best = [float("inf")] * len(timers)
    for _ in range(200):
        for i, timer in enumerate(timers):
            best[i] = min(best[i], timer.timeit(burst) / burst * 1e9)
            settle()
    return best


def compare(title: str, cases: list[tuple[str, str, str]], times: list[float]) -> None:
    rows = [
        (f"`{ours}`", f"{a:.0f}", f"`{theirs}`", f"{b:.0f}", f"{a / b:.2f}", target)
        for (ours, theirs, target), a, b in zip(cases, times[::2], times[1::2], strict=True)
    ]
    table(title, ["vp", "ns", "peer", "ns", "ratio", "target"], rows)


def cpu_calls() -> None:
    array, tensor = np.ones(1, np.float32), torch.ones(1)
    names = {"scale": vp.ops.probe.scale, "torch": torch, "np": np, "vp": vp}
    names |= {"own": vp.ops.probe.scale(array), "array": array, "tensor": tensor}
    names |= {"array2": array.copy(), "tensor2": tensor.clone()}
    cases = [
        ("scale(own, factor=2.0)", "torch.neg(tensor)", "0.5"),
        ("vp.ops.probe.scale(own, factor=2.0)", "torch.neg(tensor)", "0.5"),
    ]
    if find_spec("tvm_ffi"):
        import tvm_ffi.cpp

        folder = str(BUILD / "bench/tvm_ffi")
        module = tvm_ffi.cpp.load_inline(
            "peer", cpp_sources=TVM_SCALE, functions="scale", build_directory=folder
        )
        names["tvm"] = module.scale
        for x, library in (("array", "np"), ("tensor", "torch")):
            cases.append((f"scale({x}, 2.0)", f"tvm({x}, {library}.empty_like({x}), 2.0)", "< 1"))
            cases.append((f"scale({x}, 2.0, out={x}2)", f"tvm({x}, {x}2, 2.0)", "< 1"))
        names["own2"] = vp.from_dlpack(names["array2"])
        cases.append(("scale(own, 2.0, out=own2)", "tvm(array, array2, 2.0)", "< 1"))
    else:
        missing("apache-tvm-ffi", "it is not installed")
    times = nanoseconds([each for case in cases for each in case[:2]], names, burst=1000)
    compare(f"A call on one element, CPU ({machine()}, PyTorch {torch.__version__})", cases, times)


def cuda_calls() -> None:
    launch = float(run(HOST, "launch")) * 1e9
    tensor = torch.ones(1, device="cuda")
    own = vp.from_dlpack(np.ones(1, np.float32)).to("cuda")
    names = {"scale": vp.ops.probe.scale, "torch": torch, "own": own, "tensor": tensor}
    names["exported"] = exported = vp.ops.probe.scale(own)
    names["consumer"] = torch.from_dlpack(exported)
    cases = [
        ("scale(own, factor=2.0)", "torch.neg(tensor)", "0.5"),
        ("scale(tensor, factor=2.0)", "torch.neg(tensor)", ""),
        ("scale(exported, factor=2.0)", "torch.neg(tensor)", ""),
    ]
    statements = [each for case in cases for each in case[:2]]
    with torch.cuda.stream(torch.cuda.Stream()):
        times = nanoseconds(statements, names, burst=200, settle=torch.cuda.synchronize)
    title = f"The same above a bare launch of {launch:.0f} ns ({torch.cuda.get_device_name()})"
    compare(title, cases, [each - launch for each in times])


def iterate(node: vp.Node, device: str, batch_size: int) -> float:
    start = time.perf_counter()
    with vp.Pipeline(node, device=device, batch_size=batch_size) as pipe:
        for _ in pipe:
            pass
    return time.perf_counter() - start


def iteration(device: str, repeats: int) -> None:
    probe = vp.ops.probe
    jobs = [
        (
            f"{count:,} tensors of {length:,} floats",
            probe.scale(probe.count(count, length=length)),
            ["probe.count", count, f"length={length}", "!", "probe.scale"],
        )
        for count, length in ((100_000, 1), (20_000, 16_384))
    ]
    video = DATA / "video/nasa_13013.mp4"
    if video.exists():
        node = vp.ops.image.preprocess(vp.ops.video.read([video] * 4), preset="clip")
        words = ["video.read", *[video] * 4, "!", "image.preprocess", "preset=clip"]
        jobs.append(("video to CLIP's input", node, words))
    else:
        missing("iterating over a video", f"there is no {video}")
    rows = []
    for name, node, words in jobs:
        runs = [
            (iterate(node, device, 32), float(run(HOST, PROBE, device, 32, *words)))
            for _ in range(repeats)
        ]
        python, c = map(min, zip(*runs, strict=True))
        rows.append((name, f"{python * 1e3:.1f}", f"{c * 1e3:.1f}", f"{c / python:.0%}"))
    header = ["batches of 32", "Python, ms", "C, ms", "Python's rate (target 95%)"]
    table(f"Iterating over a pipeline on {device}", header, rows)


def import_time() -> None:
    code = (
        f"import sys, time; sys.path.insert(0, {str(BUILD / 'python')!r}); "
        "start = time.perf_counter(); import vp; print(time.perf_counter() - start)"
    )
    best = min(float(run(sys.executable, "-I", "-c", code)) for _ in range(10))
    table("Importing", ["", "ms", "target"], [("`import vp`", f"{best * 1e3:.1f}", 30)])


def main() -> None:
    vp.load_plugin(PROBE)
    gpu = have_gpu() and torch.cuda.is_available()
    cpu_calls()
    iteration("cpu", repeats=5)
    if gpu:
        cuda_calls()
        iteration("cuda", repeats=2)
    else:
        missing("CUDA", "there is no GPU")
    import_time()


if __name__ == "__main__":
    main()
