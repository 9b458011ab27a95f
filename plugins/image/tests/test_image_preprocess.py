"""The presets against the real processors, and the rest of what preprocess offers."""

import numpy as np
import pytest
from image_helpers import ACCURATE, errors, ffmpeg, natural, noise, pillow, pixels, put, run, vp
from PIL import Image

CLIP = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
IMAGENET = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
# The third leaves a margin of 3 mod 4, where the libraries' centre crops differ.
FRAMES = [np.s_[:, :], np.s_[:700, 100:533], np.s_[:300, :304], np.s_[200:290, 300:451]]


def in_levels(got, expected, std):
    return errors(got, expected) * np.reshape(std, (-1, 1, 1)) * 255


def transformers_processor(name, **config):
    transformers = pytest.importorskip("transformers")
    # From version 5 on, the class without a suffix uses torchvision in Pillow's place.
    processor = (getattr(transformers, name + "Pil", None) or getattr(transformers, name))(**config)
    return lambda rgb: processor(Image.fromarray(rgb), return_tensors="np")["pixel_values"][0]


def torchvision_processor():
    transforms = pytest.importorskip(
        "torchvision"
    ).models.ResNet50_Weights.IMAGENET1K_V1.transforms()
    return lambda rgb: transforms(Image.fromarray(rgb)).numpy()


def dinov2_processor():
    """With the settings of facebook/dinov2-small."""
    sizes = {"size": {"shortest_edge": 256}, "crop_size": {"height": 224, "width": 224}}
    return transformers_processor(
        "BitImageProcessor", image_mean=IMAGENET[0], image_std=IMAGENET[1], resample=3, **sizes
    )


@pytest.mark.parametrize(
    ("preset", "make", "std"),
    [
        ("clip", lambda: transformers_processor("CLIPImageProcessor"), CLIP[1]),
        ("siglip", lambda: transformers_processor("SiglipImageProcessor"), 0.5),
        ("imagenet", torchvision_processor, IMAGENET[1]),
        ("dinov2", dinov2_processor, IMAGENET[1]),
    ],
    ids=["clip", "siglip", "imagenet", "dinov2"],
)
def test_presets_match_their_processors(device, preset, make, std):
    processor = make()
    for part in FRAMES:
        got = run("preprocess", natural()[part], device, preset=preset).numpy()
        assert got.dtype == np.float32
        assert in_levels(got, processor(natural()[part]), std).max() < 1.001


@pytest.mark.parametrize("part", FRAMES)
def test_yolo_is_ultralytics_letterbox(device, part):
    torch = pytest.importorskip("torch")
    rgb = natural()[part]
    scale = min(640 / side for side in rgb.shape[:2])
    size = [round(side * scale) for side in rgb.shape[:2]]
    # Without antialiasing, this is the sampling of OpenCV's INTER_LINEAR.
    resized = torch.nn.functional.interpolate(
        torch.tensor(rgb).permute(2, 0, 1)[None].double(), size, mode="bilinear"
    )
    bars = [(round((640 - side) / 2 - 0.1), round((640 - side) / 2 + 0.1)) for side in size]
    expected = np.pad(resized[0].numpy(), [(0, 0), *bars], constant_values=114)
    assert (
        errors(255 * run("preprocess", rgb, device, preset="yolo").numpy(), expected).max() < 0.55
    )


# FFmpeg 5.1 takes chroma for centred unless told, which test patterns show up.
LEFT_SITING = ["-vf", "scale=in_h_chr_pos=0:flags=" + ACCURATE[1]]


@pytest.mark.parametrize(
    ("name", "size", "options"),
    [
        ("bigbuckbunny.mp4", (720, 1280), []),
        ("nasa_13013.mp4", (270, 480), []),
        ("bt709_full_range.mp4", (720, 1280), []),
        ("h265_10bits.mp4", (200, 200), LEFT_SITING),
    ],
)
def test_real_videos_are_within_a_level_of_ffmpeg_and_pillow(device, data_dir, name, size, options):
    path = data_dir / "video" / name
    data = ffmpeg("-i", path, "-frames:v", 26, *ACCURATE, *options, "-pix_fmt", "rgb24")
    frames = np.frombuffer(data, np.uint8).reshape(-1, *size, 3)[::25]
    node = vp.ops.image.preprocess(vp.ops.video.read(path, indices=[0, 25]), preset="clip")
    with vp.Pipeline(node, device=device) as pipe:
        results = next(pipe).numpy()
    width = 224 * size[1] // size[0]
    for got, rgb in zip(results, frames, strict=True):
        crop = pillow(rgb, (224, width))[:, (width - 224) // 2 :][:, :224]
        expected = ((crop / 255 - CLIP[0]) / CLIP[1]).transpose(2, 0, 1)
        assert in_levels(got, expected, CLIP[1]).mean() < 1


@pytest.mark.parametrize(
    ("attrs", "size"),
    [
        ({}, (720, 1280)),
        ({"size": 90}, (90, 160)),
        ({"size": 90, "crop": (50, 60)}, (50, 60)),
        ({"size": (50, 60), "fit": "crop"}, (50, 60)),
        ({"size": 90, "fit": "stretch"}, (90, 90)),
        ({"preset": "clip", "size": 336}, (336, 336)),
        ({"preset": "clip", "size": (100, 50)}, (100, 50)),
        ({"preset": "clip", "fit": "none"}, (224, 398)),
        ({"preset": "imagenet", "size": 232}, (224, 224)),
        ({"preset": "imagenet", "fit": "letterbox"}, (224, 224)),
        ({"preset": "imagenet", "random_area": (0.08, 1)}, (224, 224)),
        ({"preset": "yolo", "size": (384, 640)}, (384, 640)),
    ],
)
def test_attributes_replace_the_presets(attrs, size):
    assert run("preprocess", natural(), **attrs).shape == (3, *size)


@pytest.mark.parametrize("layout", ["chw", "hwc"])
@pytest.mark.parametrize("dtype", ["float32", "float16", "bfloat16"])
def test_dtypes_round_as_pytorch_does(device, dtype, layout):
    torch = pytest.importorskip("torch")
    rgb = noise(19, 45, 3)
    rgb[::2, :, 0] = 0
    # Powers of two leave no doubt about the float32, and reach float16's subnormals and infinity.
    attrs = {"mean": (0.3 * 2.0**-16, 0.5, 0), "std": (1, 0.25, -(2.0**-17)), "layout": layout}
    exact = run("preprocess", rgb, device, **attrs).numpy()
    expected = (rgb / 255 - attrs["mean"]) / attrs["std"]
    assert np.allclose(exact, expected.transpose(2, 0, 1) if layout == "chw" else expected, 1e-4, 0)
    got = torch.from_dlpack(run("preprocess", rgb, device, dtype=dtype, **attrs).to("cpu"))
    assert torch.equal(got, torch.tensor(exact).to(getattr(torch, dtype)))


def test_channel_orders(device):
    rgb = noise(9, 20, 3)
    assert np.array_equal(pixels(rgb, device, channels="bgr"), rgb[..., ::-1])
    assert np.array_equal(pixels(rgb, device, format="bgr24"), rgb[..., ::-1])
    assert np.array_equal(pixels(rgb[..., :1], device), rgb[..., [0, 0, 0]])
    assert np.array_equal(pixels(np.dstack([rgb, rgb[..., 0]]), device), rgb)


def test_pitched_nv12_tensor_equals_the_picture(device):
    nv12 = noise(90, 128)[:, :80]
    tags = {"matrix": "bt709", "range": "limited"}
    expected = pixels(vp.picture(nv12, "nv12", **tags), device, size=32)
    assert np.array_equal(pixels(nv12, device, format="nv12", size=32, **tags), expected)


def test_a_batch_mixes_sizes_and_formats(device):
    names = ["nv12", "rgb24", "yuv444p10le", "gray", "yuv420p"] * 15
    items = [
        run("convert", natural()[: 30 + i, : 190 - i], device, format=name)
        for i, name in enumerate(names)
    ]
    batch = vp.ops.image.preprocess(items, preset="yolo", size=48)
    for got, item in zip(batch, items, strict=True):
        assert np.array_equal(
            got.numpy(), run("preprocess", item, device, preset="yolo", size=48).numpy()
        )


@pytest.mark.parametrize(
    "attrs",
    [
        {"preset": "clip"},
        {"preset": "yolo"},
        {"preset": "siglip", "flip": 1},
        {"size": 99, "random_area": (0.9, 1), "flip": 1},
    ],
)
def test_properties_map_a_point_back_through_a_chain(device, attrs):
    rgb = np.zeros((300, 500, 3), np.uint8)
    rgb[100:140, 260:300] = 255
    result = run(
        "preprocess",
        run("crop", rgb, device, box=(90, 10, 480, 280)),
        device,
        dtype="uint8",
        **attrs,
    )
    square = np.where(result.numpy()[0] == 114, 0, result.numpy()[0])
    props = result.props
    for axis, name, centre in ((0, "x", 280), (1, "y", 120)):
        weights = square.sum(axis)
        found = np.average(np.arange(len(weights)) + 0.5, weights=weights)
        assert found == pytest.approx(
            centre * props[f"scale_{name}"] + props[f"offset_{name}"], abs=0.1
        )


def test_a_box_for_each_item_is_cropped_and_then_resized(device):
    boxes = [[100, 50, 400, 300], [0, 0, 31, 720]]
    expected = [pillow(natural()[t:b, x:r], (64, 64)) for x, t, r, b in boxes]
    attrs = {"size": (64, 64), "dtype": "uint8", "layout": "hwc"}
    items = [put(natural(), device).with_props({"face": box}) for box in boxes]
    assert (
        errors(vp.ops.image.preprocess(items, box_from="face", **attrs).numpy(), expected).max()
        <= 1
    )
    batch = run("preprocess", np.stack([natural()] * 2), device, box=boxes[0] + boxes[1], **attrs)
    assert errors(batch.numpy(), expected).max() <= 1
    assert batch.props["scale_x"] == pytest.approx([64 / 300, 64 / 31])


def augment(props, device="cpu", seed=1, epochs=1, **options):
    """The pixels and the properties of one picture, cropped at random once for each of `props`."""
    node = vp.ops.image.preprocess(
        vp.input("x"),
        size=16,
        random_area=(0.08, 1),
        flip=0.5,
        seed=seed,
        dtype="uint8",
        layout="hwc",
    )
    results = []
    with vp.Pipeline(node, device=device, prefetch=1000, **options) as pipe:
        for _ in range(epochs):
            pipe.feed("x", [natural()[:90, :120]] * len(props), props=props)
            pipe.end()
            results += [(item.numpy(), item.props) for batch in pipe for item in batch]
    return results


def box_of(props):
    xs = sorted((edge - props["offset_x"]) / props["scale_x"] for edge in (0, 16))
    ys = [(edge - props["offset_y"]) / props["scale_y"] for edge in (0, 16)]
    return tuple(round(edge) for edge in (xs[0], ys[0], xs[1], ys[1]))


def boxes(*arguments, **options):
    return [box_of(props) for _, props in augment(*arguments, **options)]


def test_random_crops_are_what_their_properties_say(device):
    for got, props in augment([{}] * 20, device):
        left, top, right, bottom = box_of(props)
        expected = pillow(natural()[top:bottom, left:right], (16, 16))
        assert errors(got, expected[:, :: int(np.sign(props["scale_x"]))]).max() <= 1


def test_random_crops_are_spread_as_torchvisions():
    torch = pytest.importorskip("torch")
    crop = pytest.importorskip("torchvision").transforms.RandomResizedCrop
    torch.manual_seed(0)
    drawn = [
        crop.get_params(torch.empty(3, 90, 120), [0.08, 1], [3 / 4, 4 / 3]) for _ in range(1000)
    ]
    theirs = [(x, y, x + w, y + h) for y, x, h, w in drawn]
    results = augment([{}] * 1000)
    ours = [box_of(props) for _, props in results]
    assert (
        errors(np.percentile(ours, [10, 50, 90], 0), np.percentile(theirs, [10, 50, 90], 0)).max()
        < 5
    )
    assert 450 < sum(props["scale_x"] < 0 for _, props in results) < 550


@pytest.mark.parametrize("props", [[{}] * 40, [{"path": "a", "index": i} for i in range(40)]])
def test_random_crops_follow_the_seed_and_the_epoch_alone(device, props):
    first = boxes(props, threads=1, batch_size=40, epochs=2)
    assert len(set(first)) == 80
    assert boxes(props, device, threads=4, batch_size=3, epochs=2) == first
    assert not set(boxes(props, seed=2)) & set(first)


def test_without_a_seed_nothing_repeats():
    attrs = {"size": 16, "random_area": (0.08, 1)}
    frame = put(natural(), "cpu").with_props({"path": "a", "index": 0})
    for item in (natural(), frame):
        assert len({box_of(run("preprocess", item, **attrs).props) for _ in range(9)}) > 7
        assert len({box_of(run("preprocess", item, seed=0, **attrs).props) for _ in range(9)}) == 1
    clips = [{"clip": i} for i in range(9)]
    assert boxes(clips, seed=None) != boxes(clips, seed=None)


@pytest.mark.parametrize("seed", [1, None])
def test_random_crops_are_constant_within_a_clip(seed):
    props = [{"path": path, "clip": i // 4, "index": i} for path in "ab" for i in range(12)]
    results = augment(props, seed=seed, batch_size=3)
    kinds = [(box_of(p), p["scale_x"] < 0) for _, p in results]
    assert kinds == [kind for kind in kinds[::4] for _ in range(4)]
    assert len(set(kinds)) == 6


@pytest.mark.gpu
@pytest.mark.parametrize("name", ["yuv420p", "nv12", "p010le", "rgb24"])
@pytest.mark.parametrize("preset", ["clip", "siglip", "imagenet", "yolo"])
def test_devices_agree_within_a_level(preset, name):
    picture = run("convert", natural(), format=name)
    assert errors(pixels(picture, "cuda", preset=preset), pixels(picture, preset=preset)).max() <= 1


def test_a_mean_or_std_a_little_above_one_is_ordinary():
    white = np.full((4, 4, 3), 255, np.uint8)
    result = vp.ops.image.preprocess(white, mean=2, std=4).numpy()
    np.testing.assert_allclose(result, np.full((3, 4, 4), -0.25))
