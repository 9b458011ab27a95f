"""vp score and vp.score()."""

import csv
import io
import json
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pytest
import quality_oracle as oracle
from quality_oracle import write_y4m

import vp

MODELS = ["vmaf_v0.6.1", "vmaf_v0.6.1neg", "vmaf_4k_v0.6.1"]
X, Y = oracle.make_clips(12, 48, 64)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    """The working directory, with two videos and a model; no other model is installed."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_DATA_DIRS", str(tmp_path / "share"))
    write_y4m(tmp_path / "x.y4m", X)
    write_y4m(tmp_path / "y.y4m", Y)
    oracle.write_model(tmp_path / "m.json")
    return tmp_path


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text)))


def values(rows, name):
    return [float(row[name]) for row in rows]


@pytest.mark.parametrize("name", ["176x144", "630x270", "960x540_10bit", "1280x720"])
def test_matches_libvmaf(data_dir, device, name):
    data = data_dir / "quality"
    files = [data / f"bbb_{name}_{side}.mp4" for side in ("ref", "dis")]
    models = [data / f"{model}.json" for model in MODELS]
    got = vp.score(*files, model=models, device=device)
    wanted = rows_of((data / f"bbb_{name}.csv").read_text())
    for key in wanted[0]:
        ours = got.frames[key.replace("float_", "").replace("_neg", "_egl_1")]
        tolerance = 0.005 if key in MODELS else 2e-5
        np.testing.assert_allclose(ours, values(wanted, key), rtol=0, atol=tolerance, err_msg=key)
    for model in MODELS:
        assert got.pooled[model]["mean"] == pytest.approx(np.mean(values(wanted, model)), abs=0.002)
    if device != "cpu":
        on_cpu = vp.score(*files, model=models[0], device="cpu")
        np.testing.assert_allclose(got.frames["vmaf"], on_cpu.frames["vmaf"], rtol=0, atol=0.001)


def test_table_csv_and_json_hold_the_scores(cli, folder, device):
    done = cli("score", "x.y4m", "y.y4m", "--model", "m.json", "--device", device,
               "--csv", "s.csv", "--json", "s.json")  # fmt: skip
    text = (folder / "s.csv").read_text()
    assert text.startswith("path,frame,psnr_y,psnr_cb,psnr_cr,ssim,vmaf\ny.y4m,0,")
    vmaf = np.array(values(rows_of(text), "vmaf"))
    np.testing.assert_allclose(vmaf, oracle.predict(oracle.features(X, Y)), atol=1e-3)

    saved = json.loads((folder / "s.json").read_text())
    assert [frame["frameNum"] for frame in saved["frames"]] == list(range(12))
    assert [frame["metrics"]["vmaf"] for frame in saved["frames"]] == list(vmaf)
    assert {"integer_adm2", "integer_motion2", "float_ssim"} < saved["pooled_metrics"].keys()
    pooled = {
        "mean": vmaf.mean(),
        "harmonic_mean": 1 / np.mean(1 / (vmaf + 1)) - 1,
        "min": vmaf.min(),
        "percentile_1": np.percentile(vmaf, 1),
        "percentile_5": np.percentile(vmaf, 5),
    }
    assert saved["pooled_metrics"]["vmaf"] == pytest.approx(pooled | {"max": vmaf.max()})
    table = [line.split() for line in done.stdout.splitlines()]
    assert ["vmaf", *(f"{value:.3f}" for value in pooled.values())] in table
    worst = vmaf.argmin()
    assert f"worst vmaf: {vmaf.min():.2f} at 0:{worst / 25:06.3f} (frame {worst})" in done.stdout


def test_output_is_the_same_at_any_thread_count(cli, device):
    command = ["score", "x.y4m", "y.y4m", "x.y4m", "--model", "m.json", "--csv", "-"]
    outputs = {
        cli(*command, "--device", device, "--threads", threads, "--batch-size", batch).stdout
        for threads, batch in [(1, 1), (4, 5), (16, 32)]
    }
    assert [len(rows_of(text)) for text in outputs] == [24]


def test_json_of_a_ladder_is_a_list_or_a_file_each(cli, folder):
    names = ["y.y4m", "x.y4m"]
    cli("score", "x.y4m", *names, "--json", "{name}.json")
    cli("score", "x.y4m", *names, "--json", "all.json")
    assert json.loads((folder / "y.json").read_text())["path"] == "y.y4m"
    assert [r["path"] for r in json.loads((folder / "all.json").read_text())] == names


def test_json_takes_the_placeholders_of_vp_run(cli, folder):
    (folder / "sub").mkdir()
    shutil.copy("x.y4m", "sub/y.y4m")
    command = ["score", "x.y4m", "y.y4m", "sub/y.y4m", "--json"]
    assert "write {path}" in cli(*command, "{name}.json", status=2).stderr
    cli(*command, "new/{{{path}}}.json")
    for name in command[2:4]:
        assert json.loads((folder / f"new/{{{name}}}.json").read_text())["path"] == name
    cli("score", "x.y4m", "y.y4m", "--json", "{name}/{name}.json")
    assert (folder / "y/y.json").exists()


@pytest.mark.parametrize("option", ["--csv", "--json", "--plot"])
@pytest.mark.parametrize("name", ["source.y4m", "source"])
def test_a_forgotten_file_name_does_not_cost_a_video(cli, folder, option, name):
    shutil.copy("x.y4m", name)
    assert f"'{name}'" in cli("score", option, name, "x.y4m", "y.y4m", status=2).stderr
    assert (folder / name).read_bytes() == (folder / "x.y4m").read_bytes()


@pytest.mark.parametrize("option", ["--csv", "--json", "--plot"])
def test_an_empty_file_or_an_earlier_result_is_replaced_under_any_name(cli, folder, option):
    (folder / "out").touch()
    for name in ("x.y4m", "y.y4m"):
        cli("score", "x.y4m", name, option, "out")
        assert name in (folder / "out").read_text()


def test_help_gives_the_default_batch_size(cli):
    assert "batch (default: 8)" in cli("score", "--help").stdout


def test_one_frame(folder, device):
    files = write_y4m(folder / "a.y4m", X[:1]), write_y4m(folder / "b.y4m", Y[:1])
    got = vp.score(*files, model="m.json", device=device, plot="one.svg")
    assert got.frames["motion2"] == [0]
    assert got.pooled["vmaf"]["percentile_1"] == got.frames["vmaf"][0]
    assert "nan" not in (folder / "one.svg").read_text()


def test_without_a_model_until_one_is_installed(cli, folder):
    done = cli("score", "x.y4m", "y.y4m", "--csv", "-")
    assert "github.com/Netflix/vmaf" in done.stderr
    assert {row["vmaf"] for row in rows_of(done.stdout)} == {""}
    assert values(rows_of(done.stdout), "ssim")[0] == pytest.approx(oracle.ssim(X[0], Y[0]))
    assert "vmaf_v0.6.1" in cli("score", "x.y4m", "y.y4m", "--min-vmaf", 1, status=1).stderr

    (folder / "share/model").mkdir(parents=True)
    shutil.copy("m.json", "share/model/vmaf_v0.6.1.json")
    assert "worst vmaf" in cli("score", "x.y4m", "y.y4m").stdout


def test_min_vmaf_sets_the_exit_status(cli):
    mean = oracle.predict(oracle.features(X, Y)).mean()
    command = ["score", "x.y4m", "x.y4m", "y.y4m", "--model", "m.json", "--min-vmaf"]
    cli(*command, mean - 0.01)
    assert "'y.y4m' has a mean VMAF" in cli(*command, mean + 0.01, status=1).stderr


def test_names_stay_text(cli, folder):
    name = "=a,\"<b>&'é.y4m"
    shutil.copy("y.y4m", name)
    cli("score", "x.y4m", name, "--csv", "s.csv", "--json", "s.json", "--plot", "s.svg")
    assert rows_of((folder / "s.csv").read_text())[0]["path"] == "'" + name
    assert json.loads((folder / "s.json").read_text())["path"] == name
    assert name in "".join(ElementTree.parse("s.svg").getroot().itertext())


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "name a reference and 1 to 64"),
        (["gone.mp4"], 1, "cannot open 'gone.mp4'"),
        (["."], 2, "a folder or a pipe"),
        (["m.json"], 1, "m.json"),
        (["y.y4m", "--model", "gone.json"], 1, "the model 'gone.json'"),
        (["y.y4m", "--model", "x.y4m"], 1, "the model 'x.y4m' is not JSON"),
        (["y.y4m", "--model", "m.json", "--phone"], 2, "no score_transform"),
        (["y.y4m", "--csv", "y.y4m"], 2, "would replace 'y.y4m'"),
        (["y.y4m", "--csv", "s", "--json", "s"], 2, "two writers"),
        (["y.y4m", "--json", "{stem}.json"], 2, "only {name} and {path} are filled in"),
        (["y.y4m", "--json", "{part}.json"], 2, "only {name} and {path} are filled in"),
        (["y.y4m", "--csv", "{name}.csv"], 2, "only for JSON"),
        (["y.y4m", "--model", "m.json", "--json", "m.json"], 2, "both an input and an output"),
        (["y.y4m", "--align", "end"], 2, "--align takes order or time"),
        (["y.y4m", "--plot", "s.png"], 2, "should end in .svg"),
    ],
)
def test_wrong_calls(cli, words, status, message):
    assert message in cli("score", "x.y4m", *words, status=status).stderr


def test_python_writes_what_the_command_does(cli, folder):
    done = cli("score", "x.y4m", "y.y4m", "--model", "m.json", "--csv", "a.csv", "--plot", "a.svg")
    got = vp.score("x.y4m", "y.y4m", model="m.json", csv="b.csv", plot="b.svg")
    assert repr(got) + "\n" == done.stdout
    for suffix in ("csv", "svg"):
        assert (folder / f"a.{suffix}").read_text() == (folder / f"b.{suffix}").read_text()
    with pytest.raises(vp.UsageError, match="would replace"):
        vp.score("x.y4m", "y.y4m", csv="y.y4m")


def test_python_has_every_option_of_the_command(cli):
    options = set(re.findall(r"^  --([a-z-]+)", cli("score", "--help").stdout, re.MULTILINE))
    keywords = set(vp.score.__kwdefaults__)
    assert {option.replace("-", "_") for option in options} == keywords | {"quiet"}


def test_min_vmaf_raises_with_the_scores_after_writing_the_files(folder):
    options = {"model": "m.json", "json": "{name}.json"}
    mean = oracle.predict(oracle.features(X, Y)).mean()
    with pytest.raises(vp.LowScoreError, match=r"'y\.y4m' has a mean .* 2 of the 3") as caught:
        vp.score("x.y4m", ["x.y4m", "y.y4m", "y.y4m"], model="m.json", min_vmaf=mean + 0.01)
    assert caught.value.scores[1].pooled["vmaf"]["mean"] == pytest.approx(mean, abs=1e-3)
    with pytest.raises(vp.LowScoreError):
        vp.score("x.y4m", "y.y4m", min_vmaf=mean + 0.01, **options)
    assert len(json.loads((folder / "y.json").read_text())["frames"]) == 12
    assert vp.score("x.y4m", "y.y4m", min_vmaf=mean - 0.01, **options).path == "y.y4m"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distorted": b"YUV4MPEG2"}, "a str or a path"),
        ({"threads": 2**32 + 1}, "threads must be"),
        ({"min_vmaf": float("nan")}, "min_vmaf must be"),
        ({"align": "end"}, "^align takes order or time"),
    ],
)
def test_wrong_calls_from_python(options, message):
    with pytest.raises(vp.UsageError, match=message):
        vp.score(**{"reference": "x.y4m", "distorted": "y.y4m"} | options)


def test_a_failed_write_from_python_leaves_the_earlier_file(folder):
    (folder / "a.csv").write_text("earlier")
    code = (
        "import resource, vp; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100));"
        "vp.score('x.y4m', 'y.y4m', csv='a.csv', device='cpu')"
    )
    done = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True)
    assert "cannot write 'a.csv'" in done.stderr
    assert [file.read_text() for file in folder.glob("a.csv*")] == ["earlier"]


@pytest.mark.gpu
def test_frames_go_from_nvdec_to_the_score_without_visiting_the_host(data_dir, folder):
    files = [data_dir / f"quality/bbb_1280x720_{side}.mp4" for side in ("ref", "dis")]
    with vp.trace("trace.json"):
        vp.score(*files, model="m.json", device="cuda")
    events = json.loads((folder / "trace.json").read_text())
    moved = [e["args"].get("bytes", 0) for e in events if e["name"] in ("upload", "download")]
    assert 0 < sum(moved) < 1280 * 720  # the sums of 24 frames come to less than one frame
