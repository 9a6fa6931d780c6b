import os
import subprocess
import sys

import pytest

LOOP = """
from streamdet.jit import jit
doubled = jit(lambda n: 2 * n)
print(doubled(21), sum(doubled._load().stats.cache_hits.values()))
"""


@pytest.fixture
def run_read_only(tmp_path):
    """Files stand where numba would make its cache folders, which stops even root."""
    (tmp_path / "loop.py").write_text(LOOP)
    (tmp_path / "__pycache__").touch()
    nowhere = str(tmp_path / "__pycache__")
    variables = {"HOME": nowhere, "XDG_CACHE_HOME": nowhere, "NUMBA_CACHE_DIR": "", "TMPDIR": str(tmp_path)}
    command = [sys.executable, tmp_path / "loop.py"]
    return lambda: subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_a_read_only_installation_compiles_once(run_read_only):
    assert [run_read_only().stdout for _ in range(2)] == ["42 0\n", "42 1\n"]


def test_a_cache_folder_that_others_can_write_is_refused(run_read_only, tmp_path):
    folder = tmp_path / f"streamdet-{os.getuid()}"
    folder.mkdir()
    folder.chmod(0o777)
    assert "is not private" in run_read_only().stderr
