"""The operators, on tensors and pictures, against the NumPy oracle."""

import numpy as np
import pytest
import quality_oracle as oracle
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import vp

GRAY = {8: "gray", 10: "gray10le", 12: "gray12le"}


@pytest.fixture
def model(tmp_path):
    return str(oracle.write_model(tmp_path / "model.json"))


def score(name, x, y, device="cpu", **attributes):
    x, y = (vp.from_dlpack(np.ascontiguousarray(t)).to(device) for t in (x, y))
    return getattr(vp.ops.quality, name)(x, y, **attributes).props


def check_against_oracle(x, y, depth, model, device):
    options = {"device": device, "format": GRAY[depth]}
    got = score("vmaf", x, y, model=model, **options)
    wanted = oracle.features(x, y, depth)
    for name in oracle.FEATURES:
        np.testing.assert_allclose(got[name], wanted[name], rtol=0, atol=1e-5, err_msg=name)
    np.testing.assert_allclose(got["vmaf"], oracle.predict(wanted), atol=1e-3)
    for name, key in [("psnr", "psnr_y"), ("ssim", "ssim")]:
        values = [getattr(oracle, name)(a, b, depth) for a, b in zip(x, y, strict=True)]
        np.testing.assert_allclose(score(name, x, y, **options)[key], values, rtol=0, atol=1e-9)
    return got


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(1, 3), st.integers(33, 90), st.integers(33, 230), st.sampled_from([8, 10, 12]))
def test_any_size_and_depth(model, device, frames, height, width, depth):
    check_against_oracle(*oracle.make_clips(frames, height, width, depth), depth, model, device)


@pytest.mark.parametrize("shape", [(385, 391), (641, 650), (900, 897), (1153, 1160)])
def test_ssim_shrinks_large_pictures(device, shape):
    x, y = (clip[0] for clip in oracle.make_clips(1, *shape, noise=30))
    assert score("ssim", x, y, device)["ssim"] == pytest.approx(oracle.ssim(x, y), abs=1e-9)


@pytest.mark.parametrize("edge", [np.s_[0], np.s_[-1], np.s_[:, 0], np.s_[:, -1], np.s_[-1, -1]])
def test_motion_at_the_border(model, device, edge):
    x = np.zeros((3, 37, 43), np.uint8)
    x[1][edge] = 255
    assert check_against_oracle(x, x, 8, model, device)["motion2"][1] > 0


@pytest.mark.parametrize("levels", [(0, 0), (255, 255), (0, 255), (255, 0), (16, 17)])
def test_flat_frames(model, device, levels):
    x, y = (np.full((2, 40, 50), level, np.uint8) for level in levels)
    x[1] = 255 - x[0]
    check_against_oracle(x, y, 8, model, device)


def test_identical_pictures(model, device):
    x = oracle.make_clips(1, 45, 67)[0][0]
    assert score("psnr", x, x, device) == {"psnr_y": 60}
    assert score("ssim", x, x, device)["ssim"] == pytest.approx(1, abs=1e-12)
    got = score("vmaf", x, x, device, model=model)
    assert [got[name] for name in oracle.FEATURES] == pytest.approx([1, 0, 1, 1, 1, 1], abs=1e-4)


def test_models_share_a_pass_and_keep_their_own_limits(model, device, tmp_path):
    x, y = oracle.make_clips(2, 50, 70, noise=0.5)
    neg = str(oracle.write_model(tmp_path / "vmaf_neg.json", limit=1.0))
    got = score("vmaf", x, y, device, model=[model, neg], format="gray")
    wanted = oracle.features(x, y, limit=1)
    assert got["vmaf"] == got["vmaf_model"]
    assert got["vmaf"] == score("vmaf", x, y, device, model=model, format="gray")["vmaf"]
    np.testing.assert_allclose(got["vmaf_neg"], oracle.predict(wanted), atol=1e-3)
    for name in ["adm2", "vif_scale1"]:
        np.testing.assert_allclose(got[f"{name}_egl_1"], wanted[name], atol=1e-5)
        assert got[name][0] > wanted[name][0] + 0.01


def test_every_layout_gives_the_same_psnr(device):
    planes = [
        [c[0] for c in oracle.make_clips(1, *s, 10, seed=i)]
        for i, s in enumerate([(36, 40), (18, 20), (18, 20)])
    ]
    wanted = [oracle.psnr(x, y, 10) for x, y in planes]
    sides = list(zip(*planes, strict=True))
    planar = [np.concatenate([p.ravel() for p in side]).reshape(54, 40) for side in sides]
    p010 = [np.vstack([y, np.dstack([u, v]).reshape(18, 40)]) << 6 for y, u, v in sides]
    for tensors, name in [(planar, "yuv420p10le"), (p010, "p010le")]:
        assert list(score("psnr", *tensors, device, format=name).values()) == pytest.approx(wanted)
    mixed = vp.picture(list(sides[0]), "yuv420p10le"), vp.picture(p010[1], "p010le")
    got = vp.ops.quality.psnr(*(p.to(device) for p in mixed)).props
    assert list(got.values()) == pytest.approx(wanted)


@pytest.mark.parametrize("name", ["psnr", "ssim", "vmaf"])
@pytest.mark.parametrize("side", ["reference", "distorted"])
@pytest.mark.parametrize(
    ("form", "top", "shape"),
    [
        ("gray10le", 1023, (40, 300)),
        ("gray12le", 4095, (20, 40, 40)),
        ("yuv420p10le", 1023, (2, 60, 40)),
    ],
)
def test_a_sample_above_the_depth_is_refused(model, device, name, side, form, top, shape):
    options = {"format": form} | ({"model": model} if name == "vmaf" else {})
    pair = {key: np.full(shape, top, np.uint16) for key in ("reference", "distorted")}
    assert score(name, *pair.values(), device, **options)
    for place, value in [(-1, top + 1), (0, 1 << 15)]:
        pair[side][...] = top
        pair[side].flat[place] = value
        with pytest.raises(vp.InputError, match=f"{side} tensor has values above {top}.*p010le"):
            score(name, *pair.values(), device, **options)


def test_only_the_row_above_its_depth_is_skipped(device):
    frames = [np.full((8, 8), level, np.uint16) for level in (1, 1024, 1023)]
    scored = vp.ops.quality.psnr(vp.input("x"), vp.input("y"), format="gray10le")
    with vp.Pipeline(scored, device=device, skip_failed=True) as pipe:
        pipe.feed("x", frames)
        pipe.feed("y", [np.zeros((8, 8), np.uint16)] * 3)
        pipe.end()
        got = [value for batch in pipe for value in batch.props["psnr_y"]]
        assert len(pipe.failures()) == 1
    assert got == pytest.approx([20 * np.log10(1023), 0])


def test_odd_sizes_drop_the_last_chroma_sample():
    x = [np.zeros(shape, np.uint8) for shape in [(5, 7), (3, 4), (3, 4)]]
    y = [p.copy() for p in x]
    y[1][-1] = y[1][:, -1] = y[2][1, 2] = 255
    got = vp.ops.quality.psnr(vp.picture(x, "yuv420p"), vp.picture(y, "yuv420p")).props
    assert (got["psnr_cb"], got["psnr_cr"]) == (60, pytest.approx(10 * np.log10(6)))


def test_scores_do_not_depend_on_threads_or_batches(model, device):
    x, y = oracle.make_clips(37, 48, 80)
    wanted = {}
    for name, options in [("psnr", {}), ("ssim", {}), ("vmaf", {"model": model})]:
        wanted |= score(name, x, y, device, format="gray", **options)
    reference, quality = vp.input("x"), vp.ops.quality
    scored = quality.ssim(reference, quality.psnr(reference, vp.input("y")))
    scored = quality.vmaf(reference, scored, model=model)
    for threads, batch_size in [(1, 1), (1, 64), (2, 3), (5, 16), (16, 1), (16, 7)]:
        got = {name: [] for name in wanted}
        with vp.Pipeline(scored, device=device, threads=threads, batch_size=batch_size) as pipe:
            pipe.feed("x", list(x))
            pipe.feed("y", list(y))
            pipe.end()
            for batch in pipe:
                for name, values in got.items():
                    values += batch.props[name]
        assert got == wanted


@pytest.mark.parametrize(
    ("shapes", "dtype", "options", "message"),
    [
        ([(40, 40), (40, 42)], "uint8", {}, "40x40 but the distorted picture 42x40"),
        ([(32, 40)] * 2, "uint8", {}, "40x32 is too small; both sides must be at least 33"),
        ([(40, 40)] * 2, "float32", {}, "must be uint8 or uint16"),
        ([(40, 40)] * 2, "uint16", {}, "with format"),
        ([(40, 40, 3)] * 2, "uint8", {}, "with format"),
        ([(40, 40, 3)] * 2, "uint8", {"format": "rgb24"}, "cannot score rgb24"),
        ([(40, 40)] * 2, "uint8", {"format": "gray10le"}, "cannot hold gray10le"),
        ([(61, 40)] * 2, "uint8", {"format": "yuv420p"}, "does not fit yuv420p"),
        ([(0, 40, 40)] * 2, "uint8", {"format": "gray"}, "does not fit gray"),
        ([(2, 40, 40), (3, 40, 40)], "uint8", {"format": "gray"}, "2 frames but .* 3"),
        ([(40, 40)] * 2, "uint8", {"format": "yuv"}, "unknown format 'yuv'"),
    ],
)
def test_unfit_inputs_are_refused(model, shapes, dtype, options, message):
    with pytest.raises(vp.Error, match=message):
        score("vmaf", *(np.zeros(shape, dtype) for shape in shapes), model=model, **options)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"feature_names": ["VMAF_integer_feature_adm3_score"]}, "feature '.*adm3_score'"),
        ({"feature_names": []}, "feature_names"),
        ({"feature_opts_dicts": [{"adm_csf_mode": 2}] * 6}, "option 'adm_csf_mode'"),
        ({"feature_opts_dicts": [{}]}, "feature_opts_dicts"),
        ({"limit": 0.5}, "from 1 to 100 for adm_enhn_gain_limit"),
        ({"model_type": "BOOTSTRAP_LIBSVMNUSVR"}, "model_type"),
        ({"norm_type": "clip_0to1"}, "norm_type"),
        ({"slopes": [1, 2]}, "7 slopes"),
        ({"score_clip": [100, 0]}, "score_clip"),
        ({"score_transform": {"enabled": True, "p1": "2"}}, "score_transform"),
        ({"model": None}, "libsvm text is missing"),
        ({"model": oracle.SVM.replace("rbf", "linear")}, "kernel_type"),
        ({"model": oracle.SVM.replace("gamma 0.5", "gamma nan")}, "gamma"),
        ({"model": oracle.SVM.replace("total_sv 2", "total_sv 1e15")}, "as many vectors"),
        ({"model": oracle.SVM.replace("total_sv 2", "total_sv 1")}, "as many vectors"),
        ({"model": oracle.SVM.replace("total_sv 2", "total_sv 3")}, "as many vectors"),
        ({"model": oracle.SVM.replace("6:1", "7:1")}, "index:value"),
        ({"model": oracle.SVM.replace("6:1", "6:")}, "index:value"),
    ],
)
def test_malformed_models_are_refused_by_name(tmp_path, changes, message):
    path = oracle.write_model(tmp_path / "odd.json", **changes)
    with pytest.raises(vp.InputError, match=f"odd.json.*{message}"):
        score("vmaf", *np.zeros((2, 40, 40), np.uint8), model=str(path))


def test_a_model_saved_on_windows_scores_alike(model, tmp_path):
    path = oracle.write_model(tmp_path / "saved.json", model=oracle.SVM.replace("\n", "\r\n"))
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    x, y = (clip[0] for clip in oracle.make_clips(1, 40, 40))
    assert score("vmaf", x, y, model=str(path)) == score("vmaf", x, y, model=model)


@pytest.mark.parametrize(
    ("transform", "function"),
    [
        ({"p0": 1, "p1": 0.5, "p2": 0.001}, lambda s: 1 + 0.5 * s + 0.001 * s * s),
        ({"p0": None, "p1": 0.5, "out_gte_in": "true"}, lambda s: s),
        ({"p1": 9}, lambda _: 100),
        ({"knots": [[0, 0], [10, 20], [110, 70]]}, lambda s: 15 + s / 2),
    ],
)
def test_the_transform_applies_only_when_asked_for(tmp_path, transform, function):
    path = str(oracle.write_model(tmp_path / "phone.json", score_transform=transform))
    x, y = (clip[0] for clip in oracle.make_clips(1, 40, 40))
    plain = score("vmaf", x, y, model=path)
    assert plain["vmaf"] == pytest.approx(oracle.predict(plain))
    got = score("vmaf", x, y, model=path, transform=True)["vmaf"]
    assert got == pytest.approx(function(plain["vmaf"]))
