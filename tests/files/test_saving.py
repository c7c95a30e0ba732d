"""Saving replaces a file in one step, and writes what docs/model-files.md describes."""

import json
import os
import struct
import zlib

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import bitgrove
from bitgrove.cluster import KMeans
from model_samples import fitted, tables


@pytest.fixture
def path(tmp_path):
    bitgrove.save(fitted("kmeans"), tmp_path / "model")
    return tmp_path / "model"


def test_a_reader_written_from_the_manual(path):
    content = path.read_bytes()
    magic, number, n_header, n_data = struct.unpack("<8sQQQ", content[:32])
    assert (magic, number, len(content)) == (b"\x89BGROVE\n", 1, 36 + n_header + n_data)
    assert int.from_bytes(content[-4:], "little") == zlib.crc32(content[:-4])
    header = json.loads(content[32 : 32 + n_header])
    state = header["model"]["$estimator"]
    assert (state["class"], state["settings"]["n_clusters"]) == ("bitgrove.cluster.KMeans", 3)
    entry = header["arrays"][state["fitted"]["cluster_centers_"]["$array"]]
    centres = np.ndarray(entry["shape"], entry["dtype"], content, 32 + n_header + entry["offset"])
    assert_array_equal(centres, fitted("kmeans").cluster_centers_)


def test_one_model_gives_one_file(path, tmp_path):
    bitgrove.save(bitgrove.load(path), tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


@pytest.mark.parametrize("step", ["zlib.crc32", "os.fsync", "os.replace"])
@pytest.mark.parametrize("error", [OSError, KeyboardInterrupt])
def test_a_failed_save_leaves_the_old_file_and_no_other(path, step, error, monkeypatch):
    def fail(*_):
        raise error

    old, forest = path.read_bytes(), fitted("forest")
    with monkeypatch.context() as patch:
        patch.setattr(step, fail)
        with pytest.raises(error):
            bitgrove.save(forest, path)
    assert path.read_bytes() == old
    assert list(path.parent.iterdir()) == [path]


def test_a_link_is_followed_and_permissions_stay(path):
    path.chmod(0o640)
    (link := path.with_name("latest")).symlink_to(path)
    bitgrove.save(KMeans(7), link)
    assert link.is_symlink()
    assert bitgrove.load(path).n_clusters == 7
    assert path.stat().st_mode & 0o777 == 0o640


def test_a_read_only_file_is_kept(path, monkeypatch):
    monkeypatch.setattr("os.access", lambda *_: False)  # Tests may run as root, who can write all.
    with pytest.raises(PermissionError, match="read-only"):
        bitgrove.save(KMeans(), path)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="This system has no pipes in folders.")
def test_paths_that_are_no_files(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    for place in (tmp_path, tmp_path / "pipe"):
        with pytest.raises(OSError, match="not a regular file"):
            bitgrove.save(KMeans(), place)
        with pytest.raises(ValueError, match="not a regular file"):
            bitgrove.load(place)
    with pytest.raises(OSError, match="not a regular file"):
        bitgrove.save(KMeans(), f"{tmp_path}/new/")
    with pytest.raises(FileNotFoundError, match="folder does not exist"):
        bitgrove.save(KMeans(), tmp_path / "absent" / "model")
    with pytest.raises(FileNotFoundError, match="absent"):
        bitgrove.load(tmp_path / "absent")


def test_a_model_that_would_not_load_is_not_saved(path):
    model = KMeans(2).fit(tables()["numbers"])
    model.cluster_centers_ = [[0, 0, 0], [1, 1, 1], [9, 9, 9]]
    bitgrove.save(model, path)
    model.cluster_centers_ = np.zeros((2, 5))
    with pytest.raises(ValueError, match=r"cluster_centers_ has shape \(2, 5\)"):
        bitgrove.save(model, path)
    assert bitgrove.load(path).predict([[8, 8, 8]]) == [2]
