"""Programs written against a release keep working, and what it stored keeps opening."""

import json
import os
import pickle
import shutil
import subprocess
import sys
import typing
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

import credaluq as cq
from credaluq._cli.app import app
from released import surface, uses

STORED = Path(__file__).with_name("format_1")
OBJECTS = pickle.loads((STORED / "objects.pickle").read_bytes())
NAMES = pickle.loads((STORED / "names.pickle").read_bytes())
SURFACE = [json.loads(line) for line in (STORED / "surface.jsonl").read_text("utf-8").splitlines()]
MODULES = [module for module in surface.MODULES if module != "torch" or find_spec("torch")]


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize("name", OBJECTS)
@pytest.mark.parametrize("saved_again", [False, True])
def test_objects_open_and_give_the_same_results(name, saved_again):
    data, expected = OBJECTS[name]
    if b"_sklearn_version" in data:
        # These hold scikit-learn 1.9's own models, which its earlier releases cannot run.
        pytest.importorskip("sklearn", minversion="1.9")
    stored = pickle.loads(data)
    found = uses.of(pickle.loads(pickle.dumps(stored)) if saved_again else stored)
    for part, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[part], value, rtol=2e-5, atol=2e-6, err_msg=part)
        else:
            np.testing.assert_array_equal(found[part], value, err_msg=part)


@pytest.mark.parametrize("module", MODULES)
def test_pickled_names_are_todays(module):
    stored = {name: pickle.loads(data) for (home, name), data in NAMES.items() if home == module}
    assert stored
    assert stored.items() <= surface.public_names(module).items()


def test_an_old_path_loads_before_credaluq_is_imported():
    code = "import pickle, sys; print(pickle.load(sys.stdin.buffer).__name__)"
    done = subprocess.run(
        [sys.executable, "-c", code], input=NAMES["", "Bounds"], capture_output=True
    )
    assert done.stdout.split() == [b"Bounds"]


@pytest.mark.parametrize("module", MODULES)
def test_public_names_report_their_public_module(module):
    values = surface.public_names(module).values()
    homes = {value.__module__ for value in values if callable(value)}
    assert homes == {f"credaluq.{module}".rstrip(".")}


@pytest.mark.parametrize("name", ["Bounds", "Witness", "RejectionCurve", "OODMetrics", "Round"])
def test_the_types_of_a_results_fields_can_be_read(name):
    (data,) = (data for (_, stored), data in NAMES.items() if stored == name)
    assert typing.get_type_hints(pickle.loads(data))


@pytest.mark.parametrize("module", MODULES)
def test_released_calls_still_bind(module):
    today = surface.signatures(module)
    for name, released in ((name, value) for part, name, value in SURFACE if part == module):
        assert name in today
        if name == "MEASURES":
            assert today[name]["value"][: len(released["value"])] == released["value"]
        elif isinstance(released, dict):
            assert today[name] == released
        elif released is not None:
            by_position = [each for each in released if each[1].startswith("POSITIONAL")]
            assert today[name][: len(by_position)] == by_position, name
            assert [each for each in released if each not in today[name]] == [], name
            added = [each for each in today[name] if each not in released]
            assert all(default or kind.startswith("VAR") for _, kind, default in added), name


def test_released_flags_keep_their_meaning():
    today = surface.flags()
    for name, released in ((name, value) for part, name, value in SURFACE if part == "flags"):
        assert set(released["choices"]) <= set(today[name]["choices"]), name
        assert today[name] | {"choices": released["choices"]} == released, name


@pytest.fixture
def scored_folder(tmp_path, monkeypatch):
    """A copy with the times that the records hold, which git does not keep."""
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "copy"))
    for name in "ab":
        record = json.loads(Path(f"scores/.{name}.parquet.json").read_text())
        for path, part in ((f"shards/{name}.npy", "input"), (f"scores/{name}.parquet", "result")):
            os.utime(path, ns=(record[part]["mtime_ns"],) * 2)


def score(*flags):
    done = CliRunner().invoke(app, ["score", "shards", "--logits", *flags])
    assert done.exit_code == 0, done.output
    return done.output


def test_a_scored_folder_is_still_up_to_date(scored_folder):
    assert "Scored 0 shards; 2 already up to date" in score("--output-dir", "scores")
    assert "Scored 2 shards" in score("--output-dir", "scores", "--smoothing", "0.1")


def test_a_result_file_is_what_would_be_written_today(scored_folder):
    score("-o", "today.parquet")
    released, today = pq.read_table("result.parquet"), pq.read_table("today.parquet")
    assert today.schema.equals(released.schema)
    for name in cq.DEFAULT_MEASURES:
        np.testing.assert_allclose(today[name], released[name], rtol=2e-5, atol=2e-6)
    before, now = (json.loads(table.schema.metadata[b"credaluq"]) for table in (released, today))
    assert before["format"] == now["format"]
    assert before["options"].items() <= now["options"].items()


def test_costs_come_back_read_only():
    released = pickle.loads(OBJECTS["CostMatrix"][0])
    for costs in (released, pickle.loads(pickle.dumps(released))):
        assert not costs.action_by_class.flags.writeable


@pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")
@pytest.mark.parametrize(
    "name", ["CredalSet", "CostMatrix", "LabelSets", "CredalRegion", "CredalClassifier"]
)
def test_a_later_format_is_refused_by_name(name):
    stored = pickle.loads(OBJECTS[name][0])
    state = stored.__getstate__()
    later = state["format"] + 1
    with pytest.raises(ValueError, match=f"{name} was saved in format {later}.*Upgrade"):
        stored.__setstate__(state | {"format": later})


def test_an_unknown_kind_is_refused_by_name():
    sets, _ = uses.example()
    with pytest.raises(ValueError, match=r"kind 'ellipsoids'.*Upgrade"):
        sets.__setstate__(sets.__getstate__() | {"kind": "ellipsoids"})
