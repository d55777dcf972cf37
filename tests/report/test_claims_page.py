"""The page of `verify --html`, on a synthetic claim."""

import json
import re
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import strategies as st
from playwright.sync_api import sync_playwright

from ampverify.claims import CLAIMS, Claim
from ampverify.claims.claim import make_exact_result
from ampverify.cli.verify import verify
from ampverify.report.decay import build_decay_sections
from ampverify.report.document import read_document
from ampverify.report.html import render_formula
from ampverify.report.output_directory import write_report
from ampverify.stats.results import Decay
from tests.report.test_reports import BROWSER


def check_power(power, context):
    decay = Decay("gap", [4, 16], [4.0**-power, 16.0**-power], exponent=-2)
    return make_exact_result(
        power >= 2, f"exponent {-power}", ruled_out="n^-1.5", decay=decay, scope={"n": [4, 16]}
    )


CLAIM = Claim(
    "toy",
    "Lemma 1",
    "The gap is <b>small</b>.",
    int,
    check_power,
    lambda _: [2],
    {"a slow rate": 1},
    st.integers(3, 9),
    drawn_case_count=3,
    formulas=[r"\frac{a}{n} < n^{-2}"],
)


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("verify")
    options = ["--html", directory / "page.html", "--json", directory / "run.json", "--jobs", 1]
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(CLAIMS, CLAIM.id, CLAIM)
        run = CliRunner().invoke(verify, ["--only", "toy", *map(str, options)])
    assert run.exit_code == 0, run.output
    return directory


def test_verify_json_has_role_and_method_on_every_part(output_directory):
    [result] = json.loads((output_directory / "run.json").read_text())["results"]
    assert [part["role"] for part in result["parts"]] == ["example", *["drawn"] * 3, "control"]
    assert {part["method"] for part in result["parts"]} == {"exact"}


def test_verify_html_has_statement_cases_and_limits(output_directory):
    page = (output_directory / "page.html").read_text()
    expected = ["&lt;b&gt;small", "<mfrac>", "a slow rate", "rejected", "n^-1.5", "n = 4, 16"]
    assert [text for text in [*expected, "Drawn cases (3)"] if text not in page] == []


@pytest.mark.skipif(BROWSER is None, reason="needs Chromium")
def test_verify_html_in_narrow_browser_typesets_offline(output_directory):
    requests = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=BROWSER)
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.on("request", lambda request: requests.append(request.url))
        page.goto(url := (output_directory / "page.html").as_uri())
        numerator, denominator = (part.bounding_box() for part in page.locator("mfrac > *").all())
        assert numerator["y"] + numerator["height"] < denominator["y"]
        assert page.evaluate("[...document.images].map(i => i.naturalWidth > 0)") == [True]
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert requests == [url]


def test_write_report_stored_verify_results_give_the_same_claims(output_directory, tmp_path):
    write_report(read_document(output_directory / "run.json"), tmp_path)
    original, rebuilt = (
        re.findall(r"<section.*</section>", path.read_text(), re.DOTALL)
        for path in (output_directory / "page.html", tmp_path / "index.html")
    )
    assert original == rebuilt != []
    assert read_document(tmp_path / "results.json").statements["toy"].source == "Lemma 1"


def test_build_decay_sections_curves_are_relative_with_one_guide(output_directory):
    [section] = build_decay_sections(read_document(output_directory / "run.json").results)
    fixed, control, *drawn, guide = section.figures[0].lines
    assert (fixed.y, control.y, guide.y, len(drawn)) == ([1, 1 / 16], [1, 1 / 4], [1, 1 / 16], 3)


@pytest.mark.parametrize("values", [[0.0, 0.0], [1.0, 0.0], [None, 1.0]])
def test_build_decay_sections_fewer_than_two_positive_values_gives_no_plot(values):
    result = make_exact_result(True, "", decay=Decay("gap", [4, 16], values))
    assert build_decay_sections([result]) == []


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_render_formula_every_claim_has_mathematics_without_unknown_commands(claim):
    assert claim.formulas
    for formula in claim.formulas:
        assert "\\" not in "".join(ElementTree.fromstring(render_formula(formula)).itertext())
