import copy
import os
import subprocess
import sys

import pytest

import keel
from keel.allocator import Backend, Settings, normalize

MIB = 1 << 20


def test_normalize_reads_what_people_type():
    typed = '"Expandable_Segments=true; max_split_size_mb = 128MB"\r\n'
    assert normalize(typed) == "max_split_size_mb:128,expandable_segments:True"
    assert normalize("expandable_segments:False") == ""


@pytest.mark.parametrize(
    ("text", "status", "message"),
    [
        ("max_split_size_mb:32GB", keel.Status.ARGUMENT, 'at byte 18, not "32GB"'),
        ("expandable_segment:True", keel.Status.NOT_FOUND, "did you mean expandable_segments"),
        ("max_split_size_mb:64\0junk", keel.Status.ARGUMENT, "NUL at byte 20"),
        pytest.param(" " * 65537, keel.Status.LIMIT, "65536", id="too long"),
    ],
)
def test_normalize_says_what_is_wrong(text, status, message):
    with pytest.raises(keel.Error, match=message) as raised:
        normalize(text)
    assert raised.value.status == status


def test_settings_read_back():
    settings = Settings(
        "max_split_size_mb:64,garbage_collection_threshold:.5,expandable_segments:1,"
        "backend:cudaMallocAsync,roundup_power2_divisions:4,"
        "expandable_segments_reserve_by_class:[decode:0.5]"
    )
    assert settings.max_split_size == 64 * MIB
    assert settings.pinned_max_cached_size == 2**64 - 1
    assert settings.garbage_collection_threshold == 0.5
    assert settings.expandable_segments is True
    assert settings.backend is Backend.MALLOC_ASYNC
    assert settings.divisions(MIB) == 4
    assert settings.round_size(1200 * MIB) == 1280 * MIB
    assert (settings.reserve(1000, "decode"), settings.reserve(1000)) == (500, None)
    with pytest.raises(keel.Error, match="round up past"):
        settings.round_size(2**64 - 1)
    with pytest.raises(AttributeError, match="apply"):
        settings.max_split_size = 1


def test_a_copy_is_independent():
    with Settings("max_split_size_mb=64") as settings:
        copied = copy.copy(settings)
        settings.apply("")
        assert str(settings) == ""
    assert repr(copied) == "Settings('max_split_size_mb:64')"
    assert copied.last_applied == "max_split_size_mb=64"
    with pytest.raises(keel.Error, match="closed"):
        settings.apply("")


def test_the_process_wide_settings_start_from_the_environment():
    program = (
        "from keel.allocator import Settings\n"
        "with Settings.process_wide() as first: first.apply('max_split_size_mb:64')\n"
        "print(Settings.process_wide())"
    )
    variables = {**os.environ, "PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"}
    printed = subprocess.check_output([sys.executable, "-c", program], env=variables, text=True)
    assert printed == "max_split_size_mb:64,expandable_segments:True\n"
