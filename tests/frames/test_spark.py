"""Spark in local mode."""

import os
import shutil
import sys

import numpy as np
import pytest

import credaluq as cq
from checks import assert_same_bits

pytest.importorskip("narwhals")
sql = pytest.importorskip("pyspark.sql")
if not (shutil.which("java") or os.environ.get("JAVA_HOME")):
    pytest.skip("Spark needs Java", allow_module_level=True)

MEASURES = ["epistemic_brier", "aleatoric_upper_log"]
SETTINGS = {
    "spark.ui.enabled": "false",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.sql.shuffle.partitions": "2",
    # So that batches end within an instance's rows.
    "spark.sql.execution.arrow.maxRecordsPerBatch": "7",
}


@pytest.fixture(scope="module")
def spark():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        with (
            sql.SparkSession.builder.master("local[1]")
            .config(map=SETTINGS)
            .getOrCreate() as session
        ):
            yield session


def check(scored, probs):
    table = scored.toPandas().sort_values("image")
    assert table.image.tolist() == list(range(100, 123))
    assert_same_bits({name: table[name].to_numpy() for name in MEASURES}, cq.score(probs, MEASURES))
    return table


def test_lists_and_vectors(spark, probs):
    from pyspark.ml.linalg import Vectors

    probs[::2, 0] = np.eye(4)[1]
    rows = [
        (
            100 + n,
            p.tolist(),
            *(Vectors.sparse(4, {1: 1}) if 1 in v else Vectors.dense(v) for v in p),
        )
        for n, p in enumerate(probs)
    ]
    frame = spark.createDataFrame(rows, ["image", "p", "u", "v", "w"])
    check(cq.score_frame(frame.select("image", "p"), MEASURES), probs)
    table = check(cq.score_frame(frame, MEASURES, columns=["u", "v", "w"]), probs)
    assert list(table) == frame.columns + MEASURES
    local = cq.CredalSet.from_frame(table, columns=["u", "v", "w"])
    assert_same_bits(cq.score(local, MEASURES), cq.score(probs, MEASURES))


def test_members_in_rows_or_in_frames(spark, probs, long_table):
    frame = spark.createDataFrame(
        long_table.rename(columns={"a": ".pred_a", "b": ".pred_b", "c": ".pred_c", "d": ".pred_d"})
    )
    check(cq.score_frame(frame, MEASURES, id="image", member="model"), probs)
    frame = spark.createDataFrame(long_table)
    wide = cq.score_frame(frame, MEASURES, id="image", member="model", tolerance=0.1)
    check(wide, probs)
    parts = [frame.where(frame.model == m).drop("model") for m in range(3)]
    table = check(cq.score_frame(parts, MEASURES, columns=list("abcd"), id="image"), probs)
    assert list(table) == ["image", "digit", *MEASURES]
