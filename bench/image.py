"""Times the image operators beside their peers: python bench/image.py [cpu] [matrix] [cuda]"""

import importlib.util
import json
import os
import sys

import _image_cpu as cpu
from _common import have_gpu, machine, missing, run, table
from _image_cases import Case, figure, matrix, print_matrix

MAIN_JOB = Case("1080p", "yuv420p", 224)


def main_job_with(level: str) -> dict[str, float]:
    """In a process of its own, since an operator reads VP_SIMD once."""
    times: dict[str, float] = json.loads(
        run("env", f"VP_SIMD={level}", sys.executable, __file__, "child")
    )
    return times


def compare(title: str, times: dict[str, float], ours: str) -> None:
    rows = [(name, figure(time), f"{time / times[ours]:.2f}") for name, time in times.items()]
    table(title, ["", "µs a frame", f"time over {ours}"], rows)


def cpu_headline() -> None:
    best, avx2, plain = (main_job_with(level) for level in ("", "avx2", "none"))
    times = {**best, "vp, AVX2 at most": avx2["vp"], "vp, plain C": plain["vp"]}
    times.update({f"{name}, AVX2 at most": avx2[name] for name in avx2 if "zimg" in name})
    from_rgb = cpu.measure(Case("1080p", "rgb24", 224), 1)
    times.update({f"{name}, from RGB": time for name, time in from_rgb.items()})
    compare(f"{MAIN_JOB}, one thread of {machine()}", times, "vp")
    if cpu.LIBRARY.exists():
        case = Case("1080p", "yuv420p", to_format="rgb24")
        times = {**cpu.measure(case, 1), "swscale, repeating chroma": cpu.swscale_by_default(case)}
        compare(str(case), times, "vp")


def cuda() -> None:
    if not have_gpu() or not importlib.util.find_spec("torch"):
        missing("CUDA", "it needs a GPU and PyTorch")
        return
    import torch

    import _image_cuda as gpu

    name = torch.cuda.get_device_name()
    compare(f"64 frames of 1080p nv12 to 224, {name}", gpu.headline(), "vp")
    print_matrix(f"µs a frame, {name}", matrix("nv12", "p010le"), gpu.measure)


def main(parts: list[str]) -> None:
    if parts == ["child"]:
        print(json.dumps(cpu.measure(MAIN_JOB, 1, avx512=not os.environ["VP_SIMD"])))
        return
    if "cpu" in parts:
        cpu.say_what_is_missing()
        cpu_headline()
    if "matrix" in parts:
        print_matrix(
            f"µs a frame, one thread of {machine()}", matrix("yuv420p", "yuv420p10le"), cpu.measure
        )
    if "cuda" in parts:
        cuda()


if __name__ == "__main__":
    main(sys.argv[1:] or ["cpu", "matrix", "cuda"])
