"""The registry, the tests in properties/ and the manual's map of statements agree."""

import re
from pathlib import Path

import pytest
from hypothesis import is_hypothesis_test

from ampverify.claims import CLAIMS
from ampverify.claims.claim import NON_SEPARABLE, TREE_PAIRINGS
from properties import test_non_separable, test_tree_pairings

PAGE = (Path(__file__).parents[2] / "docs/statements.md").read_text()
PROPERTY_MODULES = {NON_SEPARABLE: test_non_separable, TREE_PAIRINGS: test_tree_pairings}
# Each paper numbers all kinds of statement in one sequence for each section. The second paper
# numbers its remarks separately, from 1 to 4.
STATEMENT_COUNTS = {
    NON_SEPARABLE: {"1.": 1, "2.": 19, "3.": 6, "4.": 5}
    | {"A.": 4, "B.": 2, "C.": 7, "D.": 1, "E.": 8, "F.": 6},
    TREE_PAIRINGS: {"1.": 4, "2.": 16, "3.": 5, "4.": 20, "5.": 2, "": 4},
}


def find_statement_numbers(text):
    """Return the numbers of statements, without those of equations, figures and sections."""
    text = re.sub(r"\(.*?\)|(Appendix|Figure|Section) \S+", "", text)
    return set(re.findall(r"\b(?:\w\.)?\d+", text))


def read_map(paper):
    """Return the ids of the claims that the manual lists for each statement number."""
    section = PAGE.split(f"## {paper}\n")[1].split("\n## ")[0]
    claim_ids = {}
    for statements, claims in re.findall(r"^\| (.+?) \| (.+?) \| .+ \|$", section, re.MULTILINE):
        for number in find_statement_numbers(statements):
            claim_ids.setdefault(number, set()).update(re.findall(r"`(.+?)`", claims))
    return claim_ids


@pytest.mark.parametrize("paper", STATEMENT_COUNTS)
def test_statement_map_has_every_numbered_statement(paper):
    counts = STATEMENT_COUNTS[paper].items()
    expected = {f"{prefix}{k}" for prefix, count in counts for k in range(1, count + 1)}
    assert set(read_map(paper)) == expected


@pytest.mark.parametrize("paper", STATEMENT_COUNTS)
def test_statement_map_names_exactly_the_registered_claims(paper):
    expected = {claim.id for claim in CLAIMS.values() if claim.paper == paper}
    assert set().union(*read_map(paper).values()) == expected


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_statement_map_lists_claim_for_each_statement_it_cites(claim):
    claim_ids = read_map(claim.paper)
    assert [n for n in find_statement_numbers(claim.source) if claim.id not in claim_ids[n]] == []


@pytest.mark.parametrize("claim", CLAIMS.values(), ids=CLAIMS)
def test_properties_every_claim_has_one_test_with_an_example(claim, monkeypatch):
    module, prefix = PROPERTY_MODULES[claim.paper], f"test_{claim.id.replace('-', '_')}_"
    [test] = [value for name, value in vars(module).items() if f"{name}_".startswith(prefix)]
    assert is_hypothesis_test(test)
    calls = []
    monkeypatch.setattr(module, "assert_converges", lambda *a, case: calls.append((*a, case)))
    [case] = test.hypothesis_explicit_examples[0].args
    test.hypothesis.inner_test(case)
    assert isinstance(case, claim.case_type)
    assert calls == [(claim, case)]
