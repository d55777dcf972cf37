from click.testing import CliRunner

from benchmarks import verify_seeds


def test_main_second_call_continues_the_series_and_tabulates_both(tmp_path):
    path = tmp_path / "runs.csv"
    arguments = ["--runs", "1", "--out", str(path), "--only", "wick-algebra"]
    _, second = (CliRunner().invoke(verify_seeds.main, arguments) for _ in range(2))
    assert second.exit_code == 0, second.output
    assert [row["seed"] for row in verify_seeds.read_rows(path)] == ["1000", "1001"]
    assert "| wick-algebra | 2 pass |" in second.stdout


def test_main_inconclusive_run_exits_with_1_and_names_the_seed(tmp_path, monkeypatch):
    result = {"id": "toy", "verdict": "inconclusive", "summary": "noisy", "replay": "command"}
    results = [result | {"parts": [], "detectable": None}]
    monkeypatch.setattr(verify_seeds, "run_verify", lambda *_: (results, 1.0))
    run = CliRunner().invoke(verify_seeds.main, ["--runs", "1", "--out", str(tmp_path / "a.csv")])
    assert run.exit_code == 1
    assert "seed 1000, toy: noisy command" in run.stdout
