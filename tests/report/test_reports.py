"""The page in a real browser, the files beside it, and the files that it must not replace."""

import csv
import json
import shutil
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import sync_playwright

from ampverify import InputError
from ampverify.functions import Tanh
from ampverify.report import plots
from ampverify.report.benchmarks import build_benchmark_report
from ampverify.report.coefficients import build_coefficient_sections
from ampverify.report.document import Figure, Series, read_document
from ampverify.report.json_junit import write_json, write_junit
from ampverify.stats.results import CheckResult
from ampverify.stats.runner import Runner
from ampverify.studies import Study, run_studies, write_report
from tests.command import run_ampverify

ROOT = Path(__file__).parents[2]
TITLE = '=1+1 <script>alert("x")</script> $a_$'
BROWSER = next(
    filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None
)


@pytest.fixture(scope="module")
def document():
    study = Study(TITLE, Tanh(), laws=["skewed"], sizes=[16, 32, 64], steps=1, rounds=2)
    return run_studies([study], runner=Runner(1))


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.mark.skipif(not BROWSER, reason="Chromium is not on the PATH")
def test_page_in_narrow_browser_loads_offline_and_escapes_markup(document, tmp_path):
    write_report(document, tmp_path)
    requests, messages = [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.on("request", lambda request: requests.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda message: messages.append(message))
        page.goto(url := (tmp_path / "index.html").as_uri())
        assert page.inner_text("h1") == TITLE
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True] * 5
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (requests, messages) == ([url], [])


def test_write_report_formula_title_is_escaped_in_csv(document, tmp_path):
    write_report(document, tmp_path)
    with (tmp_path / "data.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert {row["section"] for row in rows} == {f"'{TITLE}"}
    assert min(float(row["x"]) for row in rows) < 0  # negative numbers stay numbers


def test_write_report_each_figure_has_one_column_pdf_and_csv(document, tmp_path):
    write_report(document, tmp_path)
    for index, figure in enumerate(document.sections[0].figures, start=1):
        pdf = (tmp_path / f"figure-{index:02}.pdf").read_bytes()
        assert b"/MediaBox [ 0 0 244.8 " in pdf  # 3.4 inches
        assert b"/Type3" not in pdf
        with (tmp_path / f"figure-{index:02}.csv").open(encoding="utf-8-sig") as file:
            values = [float(row["y"]) for row in csv.DictReader(file)]
        assert values == [y for line in figure.lines for y in line.y]


def test_write_report_page_opens_with_rates_against_theory(document, tmp_path):
    write_report(document, tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert [row[0] for row in document.table] == ["exponent of n", "theory", "skewed"]
    assert page.index("-1 or faster") < page.index("<td>skewed") < page.index('class="verdicts"')


def test_render_svg_several_bands_get_one_panel_each():
    lines = [Series(label, "fit", [1, 2], [1, 2], [0, 1], [2, 3]) for label in "abcd"]
    assert plots.render_svg(Figure("", "x", "y", lines)).count(b'id="axes_') == 4


def test_rebuild_from_results_writes_identical_files(document, tmp_path):
    write_report(document, tmp_path / "a")
    run = run_ampverify("report", "--rebuild", "a/results.json", "--out", "b", cwd=tmp_path)
    assert run.returncode == 0, run.stderr
    assert read_files(tmp_path / "a") == read_files(tmp_path / "b")
    assert {"seed", "versions", "hardware"} < json.loads(
        (tmp_path / "b/results.json").read_text()
    ).keys()


def test_write_report_rendering_error_keeps_earlier_report(document, tmp_path, monkeypatch):
    (tmp_path / "notes.txt").write_text("mine")
    write_report(document, tmp_path)
    before = read_files(tmp_path)
    monkeypatch.setattr(plots, "render_figure", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        write_report(document, tmp_path)
    assert read_files(tmp_path) == before


@pytest.mark.parametrize("name", ["index.html", "results.json", "figure-01.svg"])
def test_write_report_user_file_is_not_replaced(document, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(InputError, match=name):
        write_report(document, tmp_path)
    assert read_files(tmp_path) == {name: b"mine"}


def test_gate_failure_html_plots_coefficients(tmp_path):
    target = f"{ROOT}/examples/soft_threshold.py:faulty"
    options = ["--n", 400, "--iterations", 3, "--html", "r.html", "--json", "r.json", "--jobs", 1]
    assert run_ampverify("gate", target, *options, cwd=tmp_path).returncode == 1
    page = (tmp_path / "r.html").read_text()
    assert "initialised to zero" in page
    assert '<img alt="Onsager coefficient"' in page
    assert read_document(tmp_path / "r.json").results[1].parts[0].values["used"] == pytest.approx(
        0, abs=0.01
    )


def test_build_benchmark_report_with_peer_gives_time_ratio(tmp_path):
    runs = [
        {"group": f"wigner sparse n={n}", "extra_info": {"who": who}, "stats": {"min": n * cost}}
        for n in (10, 100)
        for who, cost in (("ampverify", 0.001), ("tuned", 0.004))
    ]
    (path := tmp_path / "b.json").write_text(json.dumps({"benchmarks": runs, "machine_info": {}}))
    [section] = build_benchmark_report(path).sections
    assert section.table[2] == ["sparse", "100", "100 ms", "4x"]


def test_build_benchmark_report_peer_alone_has_no_figure(tmp_path):
    runs = [{"group": "gate n=10", "extra_info": {"who": "tuned"}, "stats": {"min": 1}}]
    (path := tmp_path / "b.json").write_text(json.dumps({"benchmarks": runs, "machine_info": {}}))
    [section] = build_benchmark_report(path).sections
    assert section.figures == []


def test_render_svg_logarithmic_figure_without_points_is_valid():
    figure = Figure("Empty", "n", "error", [Series("a", "points", [], [])], "xy")
    assert ElementTree.fromstring(plots.render_svg(figure)).tag.endswith("svg")


@pytest.mark.parametrize(
    "path", list(ROOT.glob("reports/*/results.json")), ids=lambda path: path.parent.name
)
def test_read_document_committed_report_has_sections(path):
    assert read_document(path).sections


def assert_contains(actual, stored):
    """Assert that every stored value is in `actual`, which may have further fields."""
    if isinstance(stored, dict):
        for key, value in stored.items():
            assert_contains(actual[key], value)
    elif isinstance(stored, list):
        for actual_item, stored_item in zip(actual, stored, strict=True):
            assert_contains(actual_item, stored_item)
    else:
        assert actual == stored


@pytest.mark.parametrize(("name", "figure_count"), [("gate", 1), ("report", 3)])
def test_read_document_schema_1_file_keeps_every_value_and_draws(tmp_path, name, figure_count):
    path = ROOT / f"tests/stored/{name}-schema-1.json"
    stored, document = json.loads(path.read_text()), read_document(path)
    keys = stored.keys() & {"title", "seed", "results", "sections", "versions", "hardware"}
    assert_contains(asdict(document) | document.environment, {key: stored[key] for key in keys})
    write_report(document, tmp_path)
    assert len(list(tmp_path.glob("figure-*.svg"))) == figure_count


def test_read_document_without_labels_groups_coefficients_by_name(tmp_path):
    stored = json.loads((ROOT / "tests/stored/gate-schema-1.json").read_text())
    stored["results"][1]["parts"][1]["id"] = "step 3: output coefficient"
    (tmp_path / "gate.json").write_text(json.dumps(stored))
    [section] = build_coefficient_sections(read_document(tmp_path / "gate.json").results)
    assert [f.title for f in section.figures] == ["Onsager coefficient", "output coefficient"]


def test_write_json_numpy_values_become_json_values(tmp_path):
    values = {"flag": np.True_, "missing": np.float32("nan"), "long": np.longdouble(2)}
    result = CheckResult("a", "pass", "", np.float32(0.5), np.array([0, np.inf]), values=values)
    write_json(tmp_path / "a.json", [result], np.int64(3))
    stored = json.loads((tmp_path / "a.json").read_text())
    expected = {"estimate": 0.5, "interval": [0, None]}
    expected["values"] = {"flag": True, "missing": None, "long": 2}
    assert_contains(stored, {"seed": 3, "results": [expected]})


def test_write_junit_control_characters_give_valid_xml(tmp_path):
    write_junit(tmp_path / "a.xml", [CheckResult("a", "inconclusive", "\x1b[1mé\0")], "suite")
    assert "[1mé" in ElementTree.parse(tmp_path / "a.xml").find(".//error").get("message")
