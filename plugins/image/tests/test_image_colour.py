"""Conversion, against FFmpeg and against the standards' formulas in floating point."""

import numpy as np
import pytest
from image_helpers import errors, ffmpeg_convert, natural, noise, pixels, run, vp

LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722), "bt2020": (0.2627, 0.0593)}


def yuv_to_rgb(yuv, matrix, full, depth):
    """From (3, H, W) levels to (H, W, 3) from 0 to 1."""
    unit, top = 2 ** (depth - 8), 2**depth - 1
    y = yuv[0] / top if full else (yuv[0] / unit - 16) / 219
    u, v = (yuv[1:] - 128.0 * unit) / (top if full else 224 * unit)
    kr, kb = LUMA[matrix]
    r, b = y + 2 * (1 - kr) * v, y + 2 * (1 - kb) * u
    return np.stack([r, (y - kr * r - kb * b) / (1 - kr - kb), b], -1).clip(0, 1)


@pytest.mark.parametrize("depth", [8, 10, 12, 16])
@pytest.mark.parametrize("span", ["limited", "full"])
@pytest.mark.parametrize("matrix", LUMA)
def test_matrices_ranges_and_depths(device, matrix, span, depth):
    yuv = np.random.default_rng(0).integers(0, 2**depth, (3, 40, 50), np.uint16)
    name = f"yuv444p{depth}le" if depth > 8 else "yuv444p"
    picture = vp.picture(
        yuv if depth > 8 else yuv.astype(np.uint8), name, matrix=matrix, range=span
    )
    expected = yuv_to_rgb(yuv, matrix, span == "full", depth)
    assert errors(pixels(picture, device), 255 * expected).max() < 0.51
    deep = run("convert", picture, device, format="rgb48le").numpy()
    assert errors(deep, 65535 * expected).max() < 0.6


def test_untagged_is_bt601_limited_and_attributes_replace_tags():
    yuv = noise(3, 8, 8)
    picture = vp.picture(yuv, "yuv444p")
    assert errors(pixels(picture), 255 * yuv_to_rgb(yuv, "bt601", False, 8)).max() < 0.51
    got = pixels(picture, matrix="bt709", range="full")
    assert errors(got, 255 * yuv_to_rgb(yuv, "bt709", True, 8)).max() < 0.51


@pytest.mark.parametrize("span", ["limited", "full"])
@pytest.mark.parametrize("matrix", LUMA)
def test_rgb_to_yuv_is_the_inverse(device, matrix, span):
    rgb = noise(20, 30, 3)
    got = run("convert", rgb, device, format="yuv444p16le", to_matrix=matrix, to_range=span)
    assert (got.matrix, got.range) == (matrix, span)
    assert errors(255 * yuv_to_rgb(got.numpy(), matrix, span == "full", 16), rgb).max() < 0.02


def planes_of(data, name):
    """FFmpeg's raw 1280x720 frame as the tensor that vp takes for it."""
    samples = np.frombuffer(data, np.uint16 if name.endswith("le") else np.uint8)
    if name.startswith(("rgb", "bgr")):
        return samples.reshape(720, 1280, -1)
    return samples.reshape((3, 720, 1280) if "444" in name or "gbr" in name else (-1, 1280))


FORMATS = [
    "yuv420p", "nv12", "yuv422p", "yuv440p", "yuv444p", "yuv420p10le", "p010le", "yuv422p12le",
    "yuv444p16le", "nv24", "gray", "gray10le", "gbrp", "gbrp10le", "bgr24", "rgba", "bgra",
    "rgb48le",
]  # fmt: skip


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_agrees_with_ffmpeg_both_ways(device, name):
    data = ffmpeg_convert(natural(), (720, 1280), "rgb24", name)
    tensor = planes_of(data, name)
    level = 256 if name == "p010le" else 2 ** max(int(tensor.max()).bit_length() - 8, 0)
    made = run("convert", natural(), device, format=name).numpy()
    assert errors(made.ravel(), tensor.ravel()).mean() < 0.8 * level

    rgb = np.frombuffer(ffmpeg_convert(data, (720, 1280), name, "rgb24"), np.uint8)
    tags = {} if "gray" in name else {"matrix": "bt601", "range": "limited"}
    got = run("convert", tensor, device, format="rgb24", input_format=name, **tags)
    assert errors(got.numpy().ravel(), rgb).mean() < 1


def test_repacking_and_widening_lose_nothing(device):
    y, u, v = noise(21, 35), noise(11, 18, seed=1), noise(11, 18, seed=2)
    picture = vp.picture([y, u, v], "yuv420p", matrix="bt2020c", siting="center")
    nv12 = run("convert", picture, device, format="nv12")
    assert np.array_equal(nv12.planes[1].numpy(), np.stack([u, v], -1))
    p010 = run("convert", nv12, device, format="p010le")
    assert np.array_equal(p010.planes[0].numpy(), y.astype(np.uint16) << 8)
    back = run("convert", p010, device, format="yuv420p")
    assert np.array_equal(back.numpy(), picture.numpy())


@pytest.mark.parametrize(
    ("siting", "across", "down"),
    [(None, 0, 0.5), ("left", 0, 0.5), ("center", 0.5, 0.5), ("topleft", 0, 0), ("top", 0.5, 0),
     ("bottomleft", 0, 1), ("bottom", 0.5, 1), (7, 1, 0.5), (8, 1, 0), (9, 1, 1), (99, 0, 0.5)],
)  # fmt: skip
def test_chroma_siting(device, siting, across, down):
    # Ramps whose value is eight times the place of the sample, in pixels.
    rows, columns = np.mgrid[:12, :12]
    ramps = [
        (8 * (2 * columns + across)).astype(np.uint8),
        (8 * (2 * rows + down)).astype(np.uint8),
    ]
    picture = vp.picture([noise(24, 24), *ramps], "yuv420p", siting=siting)
    full = run("convert", picture, device, format="yuv444p")
    assert np.array_equal(full.numpy()[:0:-1, 4:-4, 4:-4], 8 * np.mgrid[4:20, 4:20])
    back = run("convert", full, device, format="yuv420p").planes
    for plane, ramp in zip(back[1:], ramps, strict=True):
        assert np.array_equal(plane.numpy()[4:-4, 4:-4], ramp[4:-4, 4:-4])


def interpolate(samples, places):
    """Bicubic, along the rows, in floating point."""
    x = np.abs(np.arange(samples.shape[1])[:, None] - places)
    near, far = (1.5 * x - 2.5) * x * x + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    weights = np.select([x < 1, x < 2], [near, far])
    return samples @ (weights / weights.sum(0))


@pytest.mark.parametrize(("height", "width"), [(63, 95), (64, 95), (63, 96)])
def test_chroma_of_an_odd_size_still_covers_two_pixels(device, height, width):
    # FFmpeg is no reference here: it squeezes 48 samples into 95 pixels, and is 6 levels off.
    y = noise(height, width)
    chroma = noise(2, (height + 1) // 2, (width + 1) // 2, seed=1) // 2 + 64
    across = [interpolate(plane, np.arange(width) / 2) for plane in chroma]
    full = [interpolate(plane.T, np.arange(height) / 2 - 0.25).T for plane in across]
    expected = 255 * yuv_to_rgb(np.stack([y, *full]), "bt601", False, 8)
    assert errors(pixels(vp.picture([y, *chroma], "yuv420p"), device), expected).max() < 0.55


M1, M2, C1, C2, C3 = 0.1593017578125, 78.84375, 0.8359375, 18.8515625, 18.6875
PRIMARIES = {
    "bt709": [(0.64, 0.33), (0.3, 0.6), (0.15, 0.06)],
    "bt2020": [(0.708, 0.292), (0.17, 0.797), (0.131, 0.046)],
    "smpte432": [(0.68, 0.32), (0.265, 0.69), (0.15, 0.06)],
}


def to_xyz(primaries):
    *colours, white = [(x / y, 1, (1 - x - y) / y) for x, y in [*primaries, (0.3127, 0.329)]]
    return np.transpose(colours) * np.linalg.solve(np.transpose(colours), white)


def from_pq(signal):
    p = signal ** (1 / M2)
    return 1e4 * (np.maximum(p - C1, 0) / (C2 - C3 * p)) ** (1 / M1)


def to_pq(nits):
    p = (nits / 1e4) ** M1
    return ((C1 + C2 * p) / (1 + C3 * p)) ** M2


def tone_map(signal, transfer, primaries):
    """The method of docs/image.md."""
    xyz = to_xyz(PRIMARIES[primaries or "bt2020"])
    if transfer == "pq":
        nits = np.minimum(from_pq(signal), 1000)
    else:
        scene = np.where(
            signal <= 0.5,
            signal**2 / 3,
            (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12,
        )
        nits = 1000 * scene * (scene @ xyz[1])[..., None] ** 0.2
    brightest = np.maximum(nits.max(-1, keepdims=True), 1e-9)
    e, top = to_pq(brightest) / to_pq(1000), to_pq(203) / to_pq(1000)
    knee = 1.5 * top - 0.5
    t = (e - knee) / (1 - knee)
    spline = (
        (2 * t**3 - 3 * t**2 + 1) * knee
        + (t**3 - 2 * t**2 + t) * (1 - knee)
        + (3 * t**2 - 2 * t**3) * top
    )
    light = nits / brightest * from_pq(np.where(t < 0, e, spline) * to_pq(1000)) / 203
    return (light @ np.linalg.solve(to_xyz(PRIMARIES["bt709"]), xyz).T).clip(0, 1) ** (1 / 2.4)


@pytest.mark.parametrize("transfer", ["pq", "hlg"])
@pytest.mark.parametrize("primaries", [None, *PRIMARIES])
def test_hdr_is_tone_mapped_by_default(device, transfer, primaries):
    rng = np.random.default_rng(0)
    yuv = np.concatenate([rng.integers(64, 941, (1, 64, 64)), rng.integers(452, 572, (2, 64, 64))])
    tags = {"matrix": "bt2020", "transfer": transfer, "primaries": primaries}
    picture = vp.picture(yuv.astype(np.uint16), "yuv444p10le", **tags)
    signal = yuv_to_rgb(yuv, "bt2020", False, 10)
    wrong = errors(pixels(picture, device), 255 * tone_map(signal, transfer, primaries))
    # The gamma curve is steep where a colour leaves the gamut, and magnifies any rounding.
    assert np.percentile(wrong, 99.5) < 0.6
    assert wrong.max() < 4
    assert errors(pixels(picture, device, tonemap=False), 255 * signal).max() < 0.51

    assert run("convert", picture, device, format="rgb24").transfer == transfer
    sdr = run("convert", picture, device, format="yuv444p16le", tonemap=True)
    assert (sdr.transfer, sdr.matrix, sdr.primaries) == ("bt709", "bt709", "bt709")
    assert errors(pixels(sdr, device), pixels(picture, device)).max() <= 1


@pytest.mark.parametrize(
    ("transfer", "signals"), [("pq", [0, 0.38, 0.58, 0.7518]), ("hlg", [0, 0.38, 0.75, 1])]
)
def test_both_transfers_agree_on_black_grey_white_and_peak(transfer, signals):
    # BT.2408's levels for 0, 26, 203 and 1000 cd/m2. Grey is below the knee: (26 / 203)^(1 / 2.4).
    grey = np.array([np.round(np.multiply(signals, 65535))], np.uint16)
    got = pixels(grey, format="gray16le", transfer=transfer)
    assert errors(got[0], np.repeat([[0], [108], [231], [255]], 3, 1)).max() <= 1
