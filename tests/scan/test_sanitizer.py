"""Seeded fuzzing of the C kernel and the readers of exports, under AddressSanitizer.

$CFGLINT_FUZZ_ROUNDS makes it longer.
"""

import os
import subprocess
import sys
import sysconfig

import pytest
from support import REPOSITORY

FLAGS = ["-shared", "-fPIC", "-O1", "-Wall", "-Werror", "-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
FUZZ = """
import sys, _kernels
sys.modules["cfglint.system._kernels"] = _kernels
import test_coco_kernel, test_exports, test_images, test_lists, test_png, test_voc_kernel
assert test_png.png.kernel is _kernels
rounds = int(sys.argv[1])
print(test_png.fuzz(rounds), test_images.fuzz(rounds, "."), test_lists.fuzz(rounds, "."))
print(test_coco_kernel.fuzz(rounds), test_exports.fuzz(rounds, "."), test_voc_kernel.fuzz(rounds))
"""


@pytest.mark.install
def test_fuzzing_finds_no_memory_error_and_no_wrong_answer(tmp_path):
    sources, headers = (REPOSITORY / "cfglint/system/kernel").glob("*.c"), sysconfig.get_paths()["include"]
    subprocess.run(["gcc", *FLAGS, "-I", headers, *sources, "-o", tmp_path / "_kernels.so"], check=True)
    environment = {
        **os.environ,
        "LD_PRELOAD": subprocess.check_output(["gcc", "-print-file-name=libasan.so"], text=True).strip(),
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
        "PYTHONPATH": os.path.dirname(__file__),
    }
    rounds = os.environ.get("CFGLINT_FUZZ_ROUNDS", "2000")
    command = [sys.executable, "-c", FUZZ, rounds]
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [int(rounds) / 20 < int(served) < int(rounds) for served in done.stdout.split()] == [True] * 6
