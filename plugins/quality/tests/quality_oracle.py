"""The metrics in NumPy, whole pictures at a time, sharing nothing with the plugin; and a model."""

import json
from itertools import pairwise

import numpy as np

VIF_TAPS = [
    [489, 935, 1640, 2640, 3896, 5274, 6547, 7455, 7784],
    [1244, 3663, 7925, 12590, 14692],
    [3571, 16004, 26386],
    [10904, 43728],
]
SSIM_TAPS = [0.001028, 0.007599, 0.036001, 0.109361, 0.213006, 0.266012]
LOW = np.array([15826, 27411, 7345, -4240]) / 32768
HIGH = np.array([-4240, -7345, 27411, -15826]) / 32768
SENSITIVITY = [
    (0.017381534, 0.005890687),
    (0.031984814, 0.014299067),
    (0.043372665, 0.024396913),
    (0.045673410, 0.031312735),
]
FEATURES = ["adm2", "motion2", "vif_scale0", "vif_scale1", "vif_scale2", "vif_scale3"]


def rounded(values, bits):
    return np.floor(values * 2.0**bits + 0.5) / 2.0**bits


def along(picture, taps, axis):
    count = picture.shape[axis] - len(taps) + 1
    return sum(tap * picture.take(range(k, k + count), axis) for k, tap in enumerate(taps))


def blur(picture, scale, bits, last_bits=None):
    taps = np.array(VIF_TAPS[scale] + VIF_TAPS[scale][-2::-1]) / 65536
    down = rounded(along(np.pad(picture, len(taps) // 2, "reflect"), taps, 0), bits)
    return rounded(along(down, taps, 1), last_bits or bits)


def vif(x, y, limit):
    for scale in range(4):
        if scale:
            x, y = (blur(p, scale, 8)[:-1:2, :-1:2] for p in (x, y))
        mx, my = blur(x, scale, 8, 24), blur(y, scale, 8, 24)
        vx = blur(x * x, scale, 16) - rounded(mx * mx, 16)
        vy = np.maximum(blur(y * y, scale, 16) - rounded(my * my, 16), 0)
        c = blur(x * y, scale, 16) - rounded(mx * my, 16)
        busy = np.maximum(vx, 2)
        gain = np.where((c > 0) & (vy > 0), c / busy, 0)
        kept = np.log2(1 + np.minimum(gain, limit) ** 2 * busy / (np.maximum(vy - gain * c, 0) + 2))
        yield np.where(vx < 2, 1 - 4 * vy / 255**2, kept).sum() / np.log2(1 + busy / 2).sum()


def pad_far_edge_repeated(picture, after):
    return np.pad(np.pad(picture, (1, 0), "reflect"), (0, after), "symmetric")


def wavelet(picture, bits):
    padded = pad_far_edge_repeated(picture, 2)
    low, high = (rounded(along(padded, taps, 0)[::2], bits[0]) for taps in (LOW, HIGH))
    passes = [(low, LOW), (high, LOW), (low, HIGH), (high, HIGH)]
    bands = [rounded(along(rows, taps, 1)[:, ::2], bits[1]) for rows, taps in passes]
    return bands[0], np.array(bands[1:])


def adm2(x, y, limit):
    x, y = x - 128, y - 128
    numerator = denominator = 0
    for level, bits in enumerate([(7, 6), (21, 21), (20, 19), (18, 18)]):
        (x, o), (y, p) = wavelet(x, bits), wavelet(y, bits)
        dot, oo, pp = (
            np.float32((a * b)[:2].sum(0)).astype(float) for a, b in [(o, p), (o, o), (p, p)]
        )
        aligned = (dot >= 0) & (dot * dot >= 16772106 / 2**24 * oo * pp)
        r = np.clip(np.divide(p, o, np.zeros_like(p), where=o != 0), 0, 1) * o
        r = np.where(aligned & (r > 0), np.minimum(limit * r, p), r)
        r = np.where(aligned & (r < 0), np.maximum(limit * r, p), r)
        exact = np.array(SENSITIVITY[level])[[0, 0, 1], None, None]
        weight = exact if level else np.array([36453 / 2**21, 49417 / 2**23])[[0, 0, 1], None, None]
        m = np.abs(weight * (p - r)).sum(0)
        threshold = (m + along(along(pad_far_edge_repeated(m, 1), [1] * 3, 0), [1] * 3, 1)) / 30
        top, left = (int(0.1 * side - 0.5) for side in m.shape)
        region = np.s_[:, top : m.shape[0] - top, left : m.shape[1] - left]
        base = np.cbrt(o[region][0].size / 32)
        visible = np.maximum(np.abs(weight * r) - threshold, 0)
        numerator += (np.cbrt((visible[region] ** 3).sum((1, 2))) + base).sum()
        denominator += (np.cbrt((np.abs(exact * o)[region] ** 3).sum((1, 2))) + base).sum()
    return numerator / denominator


def features(reference, distorted, depth=8, limit=100):
    """Of two clips of luma, by name."""
    x, y = reference / 2 ** (depth - 8), distorted / 2 ** (depth - 8)
    motion = [0] + [np.abs(blur(a - b, 2, 8)).mean() for a, b in pairwise(x)]
    pairs = list(zip(x, y, strict=True))
    columns = [[adm2(a, b, limit) for a, b in pairs], np.minimum(motion, motion[1:] + motion[-1:])]
    columns += list(np.transpose([list(vif(a, b, limit)) for a, b in pairs]))
    return dict(zip(FEATURES, columns, strict=True))


def psnr(x, y, depth=8):
    error = max(np.mean((x.astype(float) - y) ** 2), 1e-16)
    return min(10 * np.log10((2**depth - 1) ** 2 / error), 6 * depth + 12)


def ssim(x, y, depth=8):
    factor = max(1, int(min(x.shape) / 256 + 0.5))

    def shrink(picture):
        height, width = (side // factor + side % 2 * (factor > 1) for side in picture.shape)
        padded = np.pad(picture / 2 ** (depth - 8), (factor // 2, factor), "symmetric")
        blocks = padded[: height * factor, : width * factor].reshape(height, factor, width, factor)
        return blocks.mean((1, 3))

    x, y = shrink(x), shrink(y)
    taps = SSIM_TAPS + SSIM_TAPS[-2::-1]
    mx, my, xx, yy, xy = (along(along(p, taps, 0), taps, 1) for p in (x, y, x * x, y * y, x * y))
    vx, vy, c = np.maximum(xx - mx * mx, 0), np.maximum(yy - my * my, 0), xy - mx * my
    c = np.where((c < 0) & (vx * vy == 0), 0, c)
    c1, c2 = 2.55**2, 7.65**2
    return np.mean((2 * mx * my + c1) * (2 * c + c2) / ((mx**2 + my**2 + c1) * (vx + vy + c2)))


SVM = (
    "svm_type nu_svr\nkernel_type rbf\ngamma 0.5\nnr_class 2\ntotal_sv 2\nrho -0.125\nSV\n"
    "0.75 1:1 3:1 4:1 5:1 6:1 \n-0.25 1:0.5 2:0.25 4:0.5 \n"
)


def write_model(path, limit=None, **changes):
    """A small model in libvmaf's layout; `predict` is its score."""
    model = {
        "model_type": "LIBSVMNUSVR",
        "feature_names": [f"VMAF_integer_feature_{name}_score" for name in FEATURES],
        "norm_type": "linear_rescale",
        "slopes": [0.01, 2, 0.01, 1, 1, 1, 1],
        "intercepts": [-0.1, -1, 0, 0, 0, 0, 0],
        "score_clip": [0, 100],
        "model": SVM,
    }
    if limit:
        gains = [{"adm_enhn_gain_limit": limit}, {}] + [{"vif_enhn_gain_limit": limit}] * 4
        model["feature_opts_dicts"] = gains
    path.write_text(json.dumps({"model_dict": model | changes}, indent=1))
    return path


def predict(values):
    z = np.transpose([values[name] for name in FEATURES]) * [2, 0.01, 1, 1, 1, 1] - [
        1,
        0,
        0,
        0,
        0,
        0,
    ]
    near, far = (((z - v) ** 2).sum(-1) for v in ([1, 0, 1, 1, 1, 1], [0.5, 0.25, 0, 0.5, 0, 0]))
    return np.clip((0.75 * np.exp(-0.5 * near) - 0.25 * np.exp(-0.5 * far) + 0.225) / 0.01, 0, 100)


def make_clips(frames, height, width, depth=8, seed=0, noise=6):
    """A moving texture, and a copy with more contrast and some noise."""
    random = np.random.default_rng(seed)
    t, y, x = np.ogrid[:frames, :height, :width]
    reference = 128 + 70 * np.sin((x + t * t % 7) / 3 + y * y / 200) + random.normal(0, 9, x.shape)
    distorted = 1.1 * reference - 12 + random.normal(0, noise, reference.shape)
    dtype = np.uint8 if depth == 8 else np.uint16
    return [(c.clip(0, 255) * 2 ** (depth - 8)).astype(dtype) for c in (reference, distorted)]


def write_y4m(path, luma, rate="25:1", colour="420mpeg2", aspect="1:1"):
    """A video without colour."""
    _, height, width = luma.shape
    chroma = {"444": 2 * width * height, "mono": 0}.get(colour.split()[0], width * height // 2)
    grey = np.full(chroma, 128 if luma.dtype == np.uint8 else 512, luma.dtype).tobytes()
    header = f"YUV4MPEG2 W{width} H{height} F{rate} Ip A{aspect} C{colour}\n".encode()
    with open(path, "wb") as file:
        file.write(header + b"".join(b"FRAME\n" + frame.tobytes() + grey for frame in luma))
    return path
