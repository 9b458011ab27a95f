"""Sampling gives what decoding everything and then picking would."""

import bisect
import functools
import itertools
import math
from fractions import Fraction

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from video_zoo import NAMES, pictures, read, truth, video, vp

# Off every clip's grid of times, so that the rule alone decides. Exact hits have their own tests.
INSTANTS = st.integers(0, 1000).map(lambda n: (n / 1000) ** 2)
NUDGE = math.pi / 3000


@functools.cache
def whole(name):
    truth(video(name))
    [[about]] = vp.Pipeline(vp.ops.video.probe(video(name)))
    return read(video(name)), about.props["duration"]


def slack(name):
    tick = Fraction(truth(video(name)).stream["time_base"])
    return float(tick) / 2 if tick <= Fraction(1, 1000) else 0


def spread(room, count):
    if count == 1:
        return [room // 2]
    return [math.floor(Fraction(k * room, count - 1) + Fraction(1, 2)) for k in range(count)]


def pick(name, start=0, end=math.inf, limit=None, **rule):
    """The rules of docs/video.md, applied to all of the frames."""
    frames, duration = whole(name)
    starts = [frame.time - slack(name) for frame in frames]

    def on_display(time):
        return frames[bisect.bisect_right(starts, time + 1e-9) - 1]

    inside = [frame for frame in frames if start <= frame.time + slack(name) + 1e-9 < end]
    stride, length = rule.get("stride", 1), rule.get("clip", 1)
    room = len(inside) - 1 - (length - 1) * stride
    if "fps" in rule:
        instants = (start + k / rule["fps"] for k in itertools.count())
        stop = min(end, duration - slack(name)) - 1e-9
        picked = map(on_display, itertools.takewhile(lambda time: time < stop, instants))
    elif "times" in rule:
        picked = map(on_display, sorted(rule["times"]))
    elif "indices" in rule:
        picked = sorted(frames[index] for index in rule["indices"])
    elif "keyframes" in rule:
        picked = [frame for frame in inside if truth(video(name)).key[frame.index]]
    elif "count" in rule:
        firsts = spread(max(room, 0), rule["count"]) if inside else []
        places = [first + k * stride for first in firsts for k in range(length)]
        picked = [inside[min(place, len(inside) - 1)] for place in places]
    elif "clip" in rule:
        firsts = range(0, room + 1, length * stride)
        picked = [inside[first + k * stride] for first in firsts for k in range(length)]
    else:
        picked = inside[::stride]
    return list(picked)[:limit]


@st.composite
def rules(draw, frames, duration):
    def times(most):
        instants = INSTANTS.map(lambda part: part * (duration - 3 * NUDGE) + NUDGE)
        return st.lists(instants, min_size=1, max_size=most, unique=True)

    small = st.integers(1, 9)
    rule = draw(
        st.one_of(
            st.fixed_dictionaries(
                {"indices": st.lists(st.integers(-frames, frames - 1), min_size=1, max_size=4)}
            ),
            st.fixed_dictionaries({"fps": st.sampled_from([0.13, 0.5, 1, 3, 12.5, 40])}),
            st.fixed_dictionaries({"times": times(4)}),
            st.fixed_dictionaries({"keyframes": st.just(True)}),
            st.fixed_dictionaries({"count": small}),
            st.fixed_dictionaries({"clip": small}, optional={"count": small, "stride": small}),
            st.fixed_dictionaries({"stride": st.sampled_from([1, 2, 13, 150])}),
        )
    )
    if not rule.keys() & {"indices", "times"} and draw(st.booleans()):
        rule.update(zip(("start", "end"), sorted(draw(times(2))), strict=False))
    return rule | draw(st.fixed_dictionaries({}, optional={"limit": st.integers(1, 30)}))


@pytest.mark.parametrize("name", NAMES)
def test_fixed_samples(name):
    """The last and first frames of groups of pictures, where readers lose frames."""
    frames, _ = whole(name)
    keys = [index for index, key in enumerate(truth(video(name)).key) if key]
    edges = sorted({key + step for key in keys[-2:] for step in (-2, 1)} & set(range(len(frames))))
    for rule in [{"fps": 1.7}, {"keyframes": True}, {"indices": [*edges, -1]}]:
        assert read(video(name), **rule) == pick(name, **rule), rule


@settings(max_examples=600, suppress_health_check=list(HealthCheck))
@given(data=st.data())
def test_any_sample_of_any_file(data):
    name = data.draw(st.sampled_from(NAMES) | st.sampled_from([n for n in NAMES if "long" in n]))
    frames, duration = whole(name)
    rule = data.draw(rules(len(frames), duration))
    threads = data.draw(st.sampled_from([1, 2, 8]))
    assert read(video(name), "cpu", threads, **rule) == pick(name, **rule)


@pytest.mark.gpu
@pytest.mark.parametrize(
    "rule",
    [
        {"fps": 1.7},
        {"keyframes": True},
        {"stride": 13},
        {"stride": 11, "start": 0.41},
        {"indices": [3, -2]},
        {"clip": 3, "stride": 2, "count": 4},
    ],
)
def test_samples_on_cuda(rule):
    # Of one size and few codecs, since making and resizing decoders is most of the time.
    names = "h264.mp4 h264_open.mp4 h264.avi h264_cut.mp4 hevc_open.ts hevc_layers.mp4 vp9.webm"
    names = names.split()
    expected = [frame for name in names for frame in pick(name, **rule)]
    assert read([video(name) for name in names], "cuda", **rule) == expected


@pytest.mark.parametrize("name", ["h264_long_cut.mp4", "hevc_long_cut.mp4"])
def test_every_frame_can_be_reached_alone(name):
    for frame in whole(name)[0][90:130]:
        assert read(video(name), indices=[frame.index]) == [frame]
        assert read(video(name), times=[frame.time]) == [frame]


def indices(name, **rule):
    return [frame.index for frame in read(video(name), **rule)]


def test_worked_examples():
    """h264.mp4 has 50 frames at 25 a second."""
    assert indices("h264.mp4", fps=1) == [0, 25]
    assert indices("h264.mp4", fps=50, end=0.1) == [0, 0, 1, 1, 2]
    assert indices("h264.mp4", start=1, end=1.2) == [25, 26, 27, 28, 29]
    assert indices("h264.mp4", times=[1.99, 0.04, 0.039]) == [0, 1, 49]
    assert indices("h264.mp4", indices=[7, -1, 7, 0]) == [0, 7, 7, 49]
    assert indices("h264.mp4", count=4) == [0, 16, 33, 49]
    assert indices("h264.mp4", count=1) == [24]
    assert indices("h264.mp4", clip=3, stride=20, count=2) == [0, 20, 40, 9, 29, 49]
    assert indices("h264.mp4", clip=2, stride=10) == [0, 10, 20, 30]
    assert indices("h264.mp4", clip=3, stride=30, count=1) == [0, 30, 49]
    assert indices("h264.mp4", start=5) == []


def test_times_rounded_to_milliseconds_do_not_repeat_frames():
    assert indices("h264.mkv", fps=30) == list(range(50))


def test_clips_are_numbered_in_each_file():
    frames = pictures([video("h264.mp4")] * 2, clip=2, count=2)
    assert [frame.props["clip"] for frame in frames] == [0, 0, 1, 1] * 2


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"indices": [3, 50]}, "has 50 frames, so none has the index 50"),
        ({"indices": [-51]}, "has 50 frames, so none has the index -51"),
        ({"times": [2.0]}, "ends at 2.000 s, so it has no frame at 2 s"),
    ],
)
def test_a_frame_that_is_not_there(rule, message):
    with pytest.raises(vp.InputError, match=message):
        read(video("h264.mp4"), **rule)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"fps": 1, "keyframes": True}, "fps and keyframes both choose frames"),
        ({"count": 4, "stride": 2}, "count and stride both choose frames"),
        ({"indices": [1], "start": 1}, "start and end do not go with indices"),
        ({"start": 2, "end": 1}, "end=1 must be after start=2"),
        ({"fps": 0}, "fps"),
        ({"times": [-1.0]}, "times"),
        ({"shard": 2, "shards": 2}, "shard=2 must be less than shards=2"),
    ],
)
def test_a_rule_that_makes_no_sense(rule, message):
    with pytest.raises(vp.UsageError, match=message):
        read(video("h264.mp4"), **rule)
