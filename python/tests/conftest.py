import pytest


@pytest.fixture(scope="session")
def short_video(clip):
    source = "testsrc2=size=320x180:rate=10:duration=2"
    return clip("python_short.mp4", "-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p")


@pytest.fixture(scope="session")
def tiny_video(clip):
    source = "testsrc2=size=64x64:rate=50:duration=10"
    return clip("python_tiny.mp4", "-f", "lavfi", "-i", source, "-pix_fmt", "yuv420p")
