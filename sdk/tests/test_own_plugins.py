"""The plugins that ship with vp pass vp check, with nothing skipped."""

import json

import pytest

CLIP = {"path": "clip.y4m"}
FIXTURES = {
    "video": {
        "video.read": [{"attrs": {"path": [CLIP, CLIP]}}],
        "video.probe": [{"attrs": {"path": [CLIP]}, "expect": [{"props": {"frames": 5}}]}],
        "video.decode": [{"inputs": [[CLIP, {"file": "clip.y4m"}]]}],
    },
}


@pytest.mark.parametrize("plugin", ["io", "image", "video", "quality"])
def test_it_passes(plugin, device, cli, build_dir, y4m, tmp_path):
    library = build_dir / f"lib/vp/lib{plugin}.so"
    if not library.exists():
        pytest.skip(f"the {plugin} plugin was not built")
    y4m(tmp_path / "clip.y4m", [10, 60, 110, 160, 210])
    (tmp_path / "fixtures.json").write_text(json.dumps(FIXTURES.get(plugin, {})))
    options = ("--device", device, "--fixtures", tmp_path / "fixtures.json")
    said = cli("check", library, *options, status=None).stdout
    assert said.endswith(" 0 failed, 0 skipped, 0 warnings\n"), said
