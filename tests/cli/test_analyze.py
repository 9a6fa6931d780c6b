import csv
import gzip
import json

import numpy as np
import pytest
from sklearn.metrics import mutual_info_score, roc_auc_score

from streamdet.analysis.clusters import label_entropy
from tests.support.tables import plane, run, save

METHODS = ["pca", "kpca", "kmeans"]


@pytest.fixture
def analyze(capsys):
    return lambda *words: json.loads(run(capsys, "analyze", *words, "--json").out)


def column(path, name):
    return [row[name] for row in csv.DictReader(path.read_text(encoding="utf-8").splitlines())]


def test_reproduces_crovellas_analysis_of_abilene(analyze, shared):
    for name in ("X.txt", "od.csv"):
        result = analyze(shared / "data/abilene" / name, "--scale", "none", "--rank", 6)
        spectrum = result["spectrum"]
        assert spectrum["singular_values"][:7] == pytest.approx(
            [0.9760, 0.1292, 0.0724, 0.0541, 0.0449, 0.0425, 0.0401], abs=5e-5
        )
        assert spectrum["errors"][6] == pytest.approx(0.131, abs=5e-4)
        assert sorted(top["row"] for top in result["top"]) == [0, 1, 2, 203, 309, 378, 379, 459, *range(469, 475), 1002]
    assert result["top"][0]["id"] == "2003-09-01T00:10:00Z"
    assert result["top"][0]["reasons"][0].startswith("IPLS-CHIN is 378,234,790")


def test_default_method_separates_the_attacks_of_kdd99(analyze, shared, tmp_path):
    folder, scores = shared / "data/kdd99", tmp_path / "scores.csv"
    with gzip.open(folder / "kddcup.data_10_percent.gz", "rt") as lines:
        normal = [line.replace(",normal.", "") for line in lines if line.endswith(",normal.\n")]
    (tmp_path / "normal").write_text("".join(normal))
    analyze(folder / "corrected.gz", "--train", tmp_path / "normal", "--scores", scores)
    rows = np.loadtxt(scores, [("row", int), ("score", float), ("label", "U20")], delimiter=",", skiprows=1)
    assert len(rows) == 311_029
    assert roc_auc_score(rows["label"] != "normal.", rows["score"]) >= 0.97


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("spike", [25, 1e9])
def test_finds_and_explains_a_spike_among_the_rows_it_learns_from(analyze, tmp_path, method, spike):
    rows = plane()
    rows[123, 4] += spike
    table = save(tmp_path / "t.csv", ([f"u{i}", *row] for i, row in enumerate(rows)), ["who", *"abcdef"])
    top = analyze(table, "--method", method)["top"][0]
    assert (top["row"], top["id"]) == (123, "u123")
    assert top["reasons"][0].startswith("e is ")


def test_finds_a_row_just_off_a_plane_in_three_columns(analyze, tmp_path):
    rows = plane(columns=3)
    rows[50] = [100, 100, 102]
    result = analyze(save(tmp_path / "t.csv", rows))
    assert (result["spectrum"]["knee"], result["top"][0]["row"]) == (2, 50)


def test_only_the_kernel_finds_the_middle_of_a_ring(analyze, tmp_path):
    angles = np.linspace(0, 2 * np.pi, 300)
    table = save(tmp_path / "t.csv", [(0, 0), *zip(np.cos(angles), np.sin(angles), strict=True)])
    assert analyze(table, "--method", "kpca")["top"][0]["row"] == 0
    assert analyze(table)["top"][0]["row"] != 0


def test_patterns_times_factors_rebuild_the_table(analyze, tmp_path):
    rows, factors = plane(), tmp_path / "factors.csv"
    result = analyze(save(tmp_path / "t.csv", rows, [*"abcdef"]), "--scale", "none", "--rank", 3, "--factors", factors)
    rebuilt = sum(np.outer(one["pattern"], [w for _, w in sorted(one["loadings"])]) for one in result["factors"])
    assert np.linalg.norm(rows - rebuilt) / np.linalg.norm(rows) == pytest.approx(result["spectrum"]["errors"][2])
    assert list(map(float, column(factors, "factor_2"))) == pytest.approx(result["factors"][1]["pattern"], rel=1e-6)


def test_k_is_chosen_by_distance_or_by_entropy_and_labels_change_no_score(analyze, tmp_path):
    random = np.random.default_rng(0)
    which = random.integers(4, size=400)
    rows = np.array([[0, 0, 0], [0, 0, 12], [40, 40, 0], [40, 40, 12]])[which] + random.normal(size=(400, 3))
    labelled = save(tmp_path / "l.csv", ([*row, "ab"[k // 2]] for row, k in zip(rows, which, strict=True)))
    by_distance = analyze(labelled, "--method", "kmeans")
    assert by_distance["choice_of_k"]["k"] == 4
    assert (
        by_distance["sample"]["scores"]
        == analyze(save(tmp_path / "t.csv", rows), "--method", "kmeans")["sample"]["scores"]
    )
    assert analyze(labelled, "--method", "kmeans", "--choose-k", "entropy")["choice_of_k"]["k"] == 2


def test_label_entropy_is_what_the_clusters_leave_unexplained():
    clusters, labels = np.random.default_rng(0).integers([[7], [3]], size=(2, 200))
    expected = mutual_info_score(labels, labels) - mutual_info_score(clusters, labels)
    assert label_entropy(clusters, labels) == pytest.approx(expected)


@pytest.mark.parametrize("method", METHODS)
def test_a_category_unseen_in_training_is_strange(analyze, tmp_path, method):
    header = ["proto", *"abcdef"]
    training = save(tmp_path / "a.csv", ([["tcp", "udp"][i % 2], *row] for i, row in enumerate(plane())), header)
    table = save(tmp_path / "b.csv", ([proto, *[100] * 6] for proto in ("tcp", "gre", "udp")), header)
    top = analyze(table, "--train", training, "--method", method)["top"][0]
    assert (top["row"], top["reasons"][0]) == (1, "proto is gre, as in 0 of 300 training rows")


def test_a_percentile_threshold_comes_from_the_training_rows(analyze, tmp_path):
    rows, scores = plane(100, seed=1), tmp_path / "scores.csv"
    rows[:40, 0] += 5
    training = save(tmp_path / "a.csv", plane(2000))
    result = analyze(save(tmp_path / "b.csv", rows), "--train", training, "--threshold", "99.9%", "--scores", scores)
    assert sorted(top["row"] for top in result["top"]) == list(range(40))
    assert column(scores, "over_threshold") == ["1"] * 40 + ["0"] * 60


def test_empty_cells_are_not_anomalies(analyze, tmp_path):
    rows = plane().astype(object)
    rows[::7, 2], rows[3, 1] = "", "inf"
    rows[100, 0] += 3
    first, second = analyze(save(tmp_path / "t.csv", rows))["top"][:2]
    assert first["row"] == 100
    assert first["score"] > 2 * second["score"]


def test_text_stays_text(capsys, tmp_path):
    names = ["=1+1", "\x1b[2Jx", *(f"u{i}" for i in range(8))]
    table = save(tmp_path / "t.csv", zip(names, *plane(10).T, strict=True), ["who", "\x1b[31ma", *"bcdef"])
    printed = run(capsys, "analyze", table, "--scores", tmp_path / "s.csv").out
    assert "\x1b" not in printed
    assert "\\x1b[2Jx" in printed
    assert column(tmp_path / "s.csv", "id")[0] == "'=1+1"


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [[[1], [2], [3], [90]], [[1, 5], [2, 7]], plane(5, 700)], ids=["thin", "tiny", "wide"])
def test_tables_of_odd_shapes(capsys, tmp_path, method, rows):
    scores = tmp_path / "s.csv"
    printed = run(capsys, "analyze", save(tmp_path / "t.csv", rows), "--method", method, "--scores", scores)
    assert f"of {len(rows)} rows" in printed.out
    assert np.isfinite(np.array(column(scores, "score"), float)).sum() == len(rows)


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        (["--rank", 50], "only 6 components"),
        (["--k", 3], "needs --method kmeans"),
        (["--method", "kmeans", "--k", 400], "only 300 training rows"),
        (["--method", "kmeans", "--choose-k", "entropy"], "needs labels"),
        (["--ignore", "1,2,3,4,5,6"], "no column of numbers"),
        (["--scores", "t.csv"], "already an input"),
        (["--scores", "absent/s.csv"], "folder does not exist"),
    ],
)
def test_refusals(capsys, tmp_path, monkeypatch, words, complaint):
    monkeypatch.chdir(tmp_path)
    assert complaint in run(capsys, "analyze", save(tmp_path / "t.csv", plane()), *words, status=1).err
