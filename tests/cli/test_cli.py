import json
import shlex
import signal
import subprocess
import sys

import pytest

from ampverify.claims import CLAIMS
from tests.command import run_ampverify


def test_claims_command_lists_every_statement():
    listing = " ".join(run_ampverify("claims").stdout.split())
    assert all(claim.id in listing and claim.statement in listing for claim in CLAIMS.values())


def test_verify_same_seed_gives_equal_json_for_any_jobs(tmp_path):
    for jobs in (1, 2):
        options = ["--seed", 3, "--jobs", jobs, "--json", f"out/{jobs}.json"]
        run = run_ampverify("verify", "--only", "fourth-moment", *options, cwd=tmp_path)
        assert run.returncode == 0, run.stdout + run.stderr
    one, two = (json.loads((tmp_path / f"out/{jobs}.json").read_text()) for jobs in (1, 2))
    assert one == two
    assert (one["schema"], one["verdict"], one["seed"]) == (1, "pass", 3)
    assert one["results"][0]["id"] == "fourth-moment"
    assert "exponent" in run.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_verify_claims_in_parallel_prints_same_output(tmp_path):
    only = [
        f"--only={name}"
        for name in ("gaussian-identities", "wick-pairing", "bad-subtrees", "bcp-approximability")
    ]
    one, two = (run_ampverify("verify", *only, "--jobs", jobs, cwd=tmp_path) for jobs in (1, 2))
    assert (two.returncode, two.stdout, two.stderr) == (0, one.stdout, one.stderr)
    assert not list(tmp_path.iterdir())


def test_verify_failure_prints_replay_command():
    case, *_ = CLAIMS["lipschitz-universality"].controls.values()
    first = run_ampverify("verify", "--only", "lipschitz-universality", "--case", repr(case))
    again = run_ampverify(*shlex.split(first.stdout.split("replay: ampverify")[1].splitlines()[0]))
    assert first.returncode == again.returncode == 1
    assert first.stdout == again.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["--only", "lemma-e6"], "claim='lemma-e6'"),
        (["--only", "wigner-moments", "--case", "Wigner('normal')"], "law='normal'"),
        (["--only", "lemma-e5", "--case", "Wigner('uniform')"], "not a case of lemma-e5"),
        (["--only", "lemma-e5", "--case", "AllGluings(40)"], "edges=40"),
        (["--only", "lemma-e5", "--case", "print('x')"], "print is not a recipe"),
        (["--jobs", "0"], "--jobs"),
    ],
)
def test_verify_invalid_argument_exits_with_2(arguments, expected):
    run = run_ampverify("verify", *arguments)
    assert run.returncode == 2
    assert expected in run.stderr.splitlines()[-1]
    assert "Traceback" not in run.stderr


@pytest.mark.parametrize("jobs", ["1", "2"])
def test_verify_interrupted_exits_with_130(jobs):
    command = [sys.executable, "-m", "ampverify", "verify", "--jobs", jobs]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as run:
        assert "[1/" in run.stderr.readline()
        run.send_signal(signal.SIGINT)
        assert run.wait() == 130


def test_import_loads_neither_numpy_nor_numba():
    program = "import sys, ampverify; sys.exit('numpy' in sys.modules or 'numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
