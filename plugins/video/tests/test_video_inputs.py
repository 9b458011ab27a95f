"""Where videos come from: paths, folders, lists, pipes and items."""

import csv
import io
import os
import shutil
import time

import pytest
from video_zoo import ffmpeg, frames_of, pictures, pipeline, read, video, vp

TABLE = ["!", "io.write_table", "-"]


def paths_read(*path, **attributes):
    with vp.Pipeline(vp.ops.video.read(*path, limit=1, **attributes), device="cpu") as run:
        return [name for batch in run for name in batch.props["path"]]


def copies(folder, names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(video("h264.mp4"), folder / name)


def test_a_path_is_a_local_file_whatever_it_holds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["a:b.mp4", "concat:a|b", "pipe:0", "file:x", "50%d.mp4", "é, ü\n.mp4", "x.txt"]
    copies(tmp_path, names)
    assert paths_read(names) == names


@pytest.mark.parametrize(
    "playlist",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\nreal.ts\n#EXT-X-ENDLIST\n",
    ],
)
def test_a_playlist_opens_nothing(playlist, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(video("h264.ts"), "real.ts")
    (tmp_path / "list.mp4").write_text(playlist)
    with pytest.raises(vp.InputError, match="is not a video or a picture"):
        read("list.mp4")


def test_cover_art_is_not_video(tmp_path):
    song = tmp_path / "song.mp4"
    sound = ["-f", "lavfi", "-i", "sine=d=0.1", "-i", video("still.jpg"), "-map", 0, "-map", 1]
    ffmpeg(*sound, "-c:v", "copy", "-disposition:v", "attached_pic", song)
    with pytest.raises(vp.InputError, match="has no video stream"):
        read(song)


def test_a_folder_is_searched_in_order_of_name(tmp_path):
    copies(tmp_path, ["b.mp4", "a/z.MOV", "c.mkv", "notes.txt", "._b.mp4", ".cache/x.mp4"])
    (tmp_path / "a/loop").symlink_to(tmp_path)
    assert paths_read(tmp_path) == [str(tmp_path / name) for name in ("a/z.MOV", "b.mp4", "c.mkv")]
    (tmp_path / "nothing").mkdir()
    with pytest.raises(vp.InputError, match="holds no videos or pictures"):
        read(tmp_path / "nothing")


@pytest.mark.parametrize(
    "text",
    [
        "b c.mp4\na.mp4\n",
        "\ufeffb c.mp4\r\n\r\na.mp4",
        '"b c.mp4"\r  a.mp4\t\r',
    ],
)
def test_a_list_file(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    copies(tmp_path, ["a.mp4", "b c.mp4"])
    (tmp_path / "list.txt").write_bytes(text.encode())
    assert paths_read(list="list.txt") == ["b c.mp4", "a.mp4"]
    with pytest.raises(vp.InputError, match="give a list of paths as list=FILE"):
        read("list.txt")
    (tmp_path / "list.txt").write_bytes(text.encode("utf-16"))
    with pytest.raises(vp.InputError, match="save it as UTF-8"):
        paths_read(list="list.txt")


def test_shards_split_the_files(tmp_path):
    copies(tmp_path, [f"{n:03}.mp4" for n in range(300)])
    everything = paths_read(tmp_path)
    assert len(everything) == 300
    for shard in range(7):
        assert paths_read(tmp_path, shard=shard, shards=7) == everything[shard::7]
    assert paths_read(everything[:2], shard=2, shards=3) == []


def test_a_missing_file_is_found_before_any_work(tmp_path):
    with pytest.raises(vp.FileError, match=r"typo\.mp4' cannot be opened: No such file"):
        pipeline([video("h264.mp4"), tmp_path / "typo.mp4"])


@pytest.mark.parametrize("rule", ["fps=3", "count=5"])
@pytest.mark.parametrize("name", ["h264.mp4", "h264.mkv", "h264.ts", "raw.y4m", "still.png"])
def test_standard_input(name, rule, cli):
    def run(path, **options):
        words = ["run", "--device", "cpu", "video.read", path, rule, "!", "io.write_raw", "-"]
        return cli(*words, text=False, **options).stdout

    assert run("-", input=video(name).read_bytes()) == run(video(name)) != b""


def test_a_pipe_is_copied_to_tmpdir_and_leaves_nothing(cli, tmp_path):
    run = ["run", "--device", "cpu", "video.read", "-"]
    options = {"input": video("h264.mp4").read_bytes(), "text": False}
    cli(*run, env=os.environ | {"TMPDIR": str(tmp_path)}, **options)
    assert not list(tmp_path.iterdir())
    failed = cli(*run, env=os.environ | {"TMPDIR": str(tmp_path / "none")}, status=1, **options)
    assert b"TMPDIR: No such file" in failed.stderr


def test_a_long_pipe_is_read_as_it_comes_and_checked(cli):
    frame = b"FRAME\n" + bytes(320 * 240)
    data = b"YUV4MPEG2 W320 H240 F25:1 Cmono\n" + frame * 60
    run = ["run", "--device", "cpu", "video.read", "-", *TABLE]
    rows = csv.DictReader(io.StringIO(cli(*run, input=data, text=False).stdout.decode()))
    assert [int(row["index"]) for row in rows] == list(range(60))
    assert b"truncated at 2.360 s" in cli(*run, input=data[:-1], text=False, status=1).stderr
    cut = video("h264.mkv").read_bytes()[:12000]
    assert b"truncated" in cli(*run, input=cut, text=False, status=1).stderr


def test_a_silent_pipe_does_not_hold_up_closing(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pipeline(tmp_path / "pipe") as run, pytest.raises(vp.Error, match="time"):
        run.pull(timeout=0.05)


def test_decode_takes_paths_and_bytes_and_keeps_properties(device):
    names = ["h264.mp4", "hevc_open.mkv", "raw.y4m"]
    node = vp.ops.video.decode(vp.input("videos"), fps=2)
    with vp.Pipeline(node, device=device, batch_size=2) as run:
        for label, name in enumerate(names):
            item = str(video(name)) if label == 1 else video(name).read_bytes()
            run.feed("videos", item, props={"label": label})
        run.end()
        frames = [picture for batch in run for picture in batch]
    assert frames_of([frames]) == read([video(name) for name in names], fps=2)
    assert [frame.props["label"] for frame in frames] == [0] * 4 + [1] * 4 + [2]
    assert {frame.props.get("path") for frame in frames} == {None, str(video(names[1]))}


def test_decode_after_probe():
    paths = [video("h264.mp4"), video("raw.y4m")] * 20
    node = vp.ops.video.decode(vp.ops.video.probe(paths), count=3, shard=1, shards=3)
    with vp.Pipeline(node, device="cpu", batch_size=4) as run:
        assert frames_of(run) == read(paths[1::3], count=3)


def test_decode_takes_the_same_shard_of_every_epoch():
    node = vp.ops.video.decode(vp.input("videos"), limit=1, shard=1, shards=2)
    with vp.Pipeline(node, device="cpu") as run:
        for _ in range(2):
            for label in range(3):
                run.feed("videos", str(video("raw.y4m")), props={"label": label})
            run.end()
            assert [label for batch in run for label in batch.props["label"]] == [1]


@pytest.mark.parametrize(("on_error", "skip_failed"), [("skip", False), ("fail", True)])
def test_decode_reports_a_bad_item_with_its_properties(on_error, skip_failed):
    node = vp.ops.video.decode(vp.input("videos"), on_error=on_error)
    with vp.Pipeline(node, device="cpu", skip_failed=skip_failed) as run:
        run.feed("videos", b"not a video", props={"label": 7})
        run.feed("videos", video("raw.y4m").read_bytes())
        run.end()
        assert frames_of(run) == read(video("raw.y4m"))
        [failure] = run.failures()
    assert failure["label"] == 7
    assert "is not a video" in failure["error"]


def test_closing_at_any_moment_leaves_no_thread_or_file(device):
    def count(what):
        return len(os.listdir(f"/proc/self/{what}"))

    paths = [video("h264_long.mp4"), video("h264_long_refresh.mp4"), video("vp9.webm")] * 50
    kept = pictures(paths[:3], device)
    before = count("task"), count("fd")
    for batches in range(6):
        with pipeline(paths, device, threads=4) as run:
            for _ in range(batches):
                next(run)
    time.sleep(0.05)  # a joined thread stays listed for a moment
    assert (count("task"), count("fd")) <= before
    assert frames_of([kept]) == read(paths[:3])
