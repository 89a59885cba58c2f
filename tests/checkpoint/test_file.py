import io
import json
import os
import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gemcore import CheckpointError, StreamClassifier, load
from gemcore.checkpoint.file import reading, save

STATE = {
    "b": {"$array": 0},
    "a": [1, 2.5, float("inf"), None, ("x", b"y")],
    7: np.arange(6.0).reshape(2, 3),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("checkpoints")
    save(STATE, folder / "good.gem")
    return folder


def stored(path):
    with reading(path) as document:
        return document.tree["model"]


def crafted(state, version=2, arrays=()):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        document = {"format": "gemcore", "version": version, "gemcore": "0"}
        document["state" if version == 1 else "model"] = state
        archive.writestr("state.json", json.dumps(document))
        for position, array in enumerate(arrays):
            with archive.open(f"{position}.npy", "w") as member:
                np.save(member, array)
    file.seek(0)
    return file.read()


def load_bytes(folder, content, read=load):
    (folder / "other.gem").write_bytes(content)
    return read(folder / "other.gem")


def test_a_state_comes_back_and_equal_states_give_equal_bytes(folder):
    state = stored(folder / "good.gem")
    np.testing.assert_equal(state, STATE)
    save(state, folder / "again.gem")
    assert (folder / "again.gem").read_bytes() == (folder / "good.gem").read_bytes()


def test_a_newer_file_is_refused_by_name(folder):
    with pytest.raises(CheckpointError, match=r"other.gem: it has format version 3, newer"):
        load_bytes(folder, crafted(None, version=3))


class Trap:
    def __reduce__(self):
        return pytest.fail, ("code from the file was run",)


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(Trap()),
        crafted({"array": 0}, 1, arrays=[np.array([Trap()])]),
        crafted({"object": ["os.system", {}]}, 1),
        crafted({"object": ["StreamClassifier", {"method": "auto"}]}, 1),
        crafted({"foreign": 0}, 1),
        crafted({"$array": 0}, arrays=[np.array([Trap()])]),
        crafted({"type": "os.system", "config": {}, "knowledge": {}}),
        crafted({"type": "StreamClassifier", "config": {}, "knowledge": {}}),
        crafted({"$foreign": 0}),
    ],
    ids=range(9),
)
def test_loading_runs_no_code_and_builds_only_whole_known_objects(folder, content):
    with pytest.raises(CheckpointError, match=r"other.gem is damaged or is not"):
        load_bytes(folder, content)


@settings(max_examples=200)
@given(st.data())
def test_damaged_bytes_give_the_same_state_or_a_clear_error(folder, data):
    good = (folder / "good.gem").read_bytes()
    start = data.draw(st.integers(0, len(good)))
    junk = data.draw(st.binary(max_size=8))
    end = data.draw(st.sampled_from([start, start + len(junk), len(good)]))
    try:
        state = load_bytes(folder, good[:start] + junk + good[end:], stored)
    except CheckpointError:
        return
    np.testing.assert_equal(state, STATE)


TAGS = st.sampled_from(["$float", "$dict", "$set", "$bytes", "$array", "$objects", "type"])
TREES = st.recursive(
    st.none() | st.integers() | st.text(max_size=3) | st.just("Fleet"),
    lambda trees: st.lists(trees, max_size=3) | st.dictionaries(TAGS, trees, max_size=2),
)


@given(TREES)
def test_any_tree_gives_plain_data_or_a_clear_error(folder, tree):
    try:
        state = load_bytes(folder, crafted(tree, arrays=[np.zeros(2)]), stored)
    except CheckpointError:
        return
    assert type(state).__module__ in ("builtins", "collections", "numpy")


def test_a_save_that_fails_leaves_the_old_file_and_no_draft(tmp_path, monkeypatch):
    path = tmp_path / "model.gem"
    save("old", path)

    def full_disk(_):
        raise OSError("no space left")

    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(OSError, match="no space"):
        StreamClassifier().save(path)
    with pytest.raises(CheckpointError, match="holds only data"):
        save(Trap(), path)
    assert (stored(path), os.listdir(tmp_path)) == ("old", ["model.gem"])


def test_a_save_clears_away_only_old_drafts_of_its_own_file(tmp_path):
    old, young, other = ".m.gem.0123abcd.tmp", ".m.gem.4567abcd.tmp", ".m.gem.notes.tmp"
    for name in (old, young, other):
        (tmp_path / name).touch()
    for name in (old, other):
        os.utime(tmp_path / name, (0, 0))
    save(1, tmp_path / "m.gem")
    assert set(os.listdir(tmp_path)) == {young, other, "m.gem"}


@pytest.mark.skipif(os.name != "posix", reason="needs links and modes")
def test_a_save_keeps_the_link_and_the_mode(tmp_path):
    path, link = tmp_path / "m.gem", tmp_path / "link.gem"
    path.touch(0o600)
    link.symlink_to(path)
    save(2, link)
    assert (link.is_symlink(), stored(path), path.stat().st_mode & 0o777) == (True, 2, 0o600)


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot sync a folder")
def test_a_save_syncs_the_file_and_then_its_folder(tmp_path, monkeypatch):
    synced = []
    monkeypatch.setattr(os, "fsync", lambda descriptor: synced.append(os.fstat(descriptor).st_ino))
    save(1, tmp_path / "m.gem")
    assert synced == [(tmp_path / "m.gem").stat().st_ino, tmp_path.stat().st_ino]
