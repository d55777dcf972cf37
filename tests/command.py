import subprocess
import sys


def run_ampverify(*arguments, cwd=None):
    """Run the command in a subprocess, and capture its output."""
    command = [sys.executable, "-m", "ampverify", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd)
