import click
import pytest
from click.testing import CliRunner

from zoo.fault_runner import LIBRARY_DIRECTORY, apply_fault, main, report_faults
from zoo.planted_faults import Fault

WRONG_COUNT = Fault("wrong count", "wick-pairing", "exact/wick.py", "remaining.count(other)", "1")


def test_report_faults_only_failed_verdict_counts_as_caught(capfd):
    path = LIBRARY_DIRECTORY / WRONG_COUNT.path
    source = path.read_bytes()
    crash = WRONG_COUNT._replace(description="crash", replacement="undefined_name")
    harmless = WRONG_COUNT._replace(
        description="harmless", replacement="1 * " + WRONG_COUNT.original
    )
    assert not report_faults([WRONG_COUNT, crash, harmless], expected_only=True)
    output = capfd.readouterr().out
    assert "| wrong count | `wick-pairing` |" in output
    assert "| crash | MISSED |" in output
    assert "| harmless | MISSED |" in output
    assert "Caught 1 of 3 faults" in output
    assert path.read_bytes() == source


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"original": "no such text"}, "occurs 0 times"),
        ({"original": "return"}, r"occurs ([2-9]|\d\d+) times"),
        ({"path": "exact/removed.py"}, "occurs 0 times"),
        ({"path": "kernels/labellings.py"}, "outside the compiled kernels"),
    ],
)
def test_apply_fault_inapplicable_fault_raises(changes, message):
    with pytest.raises(click.ClickException, match=message):
        apply_fault(WRONG_COUNT._replace(**changes))


def test_main_pattern_without_match_exits_with_usage_error():
    result = CliRunner().invoke(main, ["no such fault"])
    assert result.exit_code == 2
    assert "match no fault" in result.output
