"""The plugins that ship with vp pass vp check, with nothing skipped."""

import json

import pytest

CLIP = {"path": "clip.y4m"}
PICTURE = {"format": "yuv420p", "width": 176, "height": 144}
FIXTURES = {
    "quality.vmaf": {
        "quality.vmaf": [
            {"attrs": {"model": {"path": "model.json"}}, "inputs": [PICTURE, PICTURE]}
        ],
    },
    "video": {
        "video.read": [{"attrs": {"path": [CLIP, CLIP]}}],
        "video.probe": [{"attrs": {"path": [CLIP]}, "expect": [{"props": {"frames": 5}}]}],
        "video.decode": [{"inputs": [[CLIP, {"file": "clip.y4m"}]]}],
    },
}


@pytest.mark.parametrize(
    "name", ["io", "image", "video", "quality.psnr", "quality.ssim", "quality.vmaf"]
)
def test_it_passes(name, device, cli, build_dir, y4m, tmp_path, request):
    plugin, _, operator = name.partition(".")
    library = build_dir / f"lib/vp/lib{plugin}.so"
    if not library.exists():
        pytest.skip(f"the {plugin} plugin was not built")
    if operator == "vmaf":
        model = request.getfixturevalue("data_dir") / "quality/vmaf_v0.6.1.json"
        (tmp_path / "model.json").symlink_to(model)
    y4m(tmp_path / "clip.y4m", [10, 60, 110, 160, 210])
    (tmp_path / "fixtures.json").write_text(json.dumps(FIXTURES.get(name, {})))
    options = ("--device", device, "--fixtures", tmp_path / "fixtures.json")
    options += ("--op", operator) if operator else ()
    said = cli("check", library, *options, status=None).stdout
    assert said.endswith(" 0 failed, 0 skipped, 0 warnings\n"), said
