import os
import shutil
import subprocess
import sys
from pathlib import Path

import certmdp

PROGRAM = """
import numpy as np
from certmdp.kernels.vectors import steady_length
print(steady_length(np.full(2, 3.0), np.ones(2)), sum(steady_length.stats.cache_hits.values()))
"""


def test_the_cache_is_reused_until_any_kernel_source_changes(tmp_path):
    package = Path(certmdp.__file__).parent
    shutil.copytree(package, tmp_path / "certmdp", ignore=shutil.ignore_patterns("__pycache__"))
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}

    def run():
        command = [sys.executable, "-c", PROGRAM]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True).split()

    assert [run(), run()] == [["3.0", "0"], ["3.0", "1"]]
    with (tmp_path / "certmdp" / "kernels" / "rows.py").open("a") as file:
        file.write("# changed\n")
    assert run() == ["3.0", "0"]
    assert len(list(tmp_path.glob("cache/**/vectors.steady_length*.nbi"))) == 1
