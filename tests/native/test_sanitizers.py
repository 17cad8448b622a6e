from pathlib import Path

import pytest
from support.commands import run

from keima._native import SOURCES


@pytest.mark.slow
@pytest.mark.parametrize(
    ("compiler", "sanitizers"),
    [
        pytest.param("c++", "address,undefined", marks=pytest.mark.ci),
        pytest.param("c++", "thread", marks=pytest.mark.ci),
        ("clang++", "address,undefined"),
    ],
)
def test_the_core_runs_clean(compiler, sanitizers, program, tmp_path):
    core = [file for file in SOURCES.glob("*/*.cpp") if file.parent.name != "bindings"]
    flags = ["-std=c++20", "-O1", "-g", "-pthread", "-fno-sanitize-recover=all", f"-I{SOURCES}"]
    test, binary = Path(__file__).with_name("engine_test.cpp"), tmp_path / "engine_test"
    run(program(compiler), *flags, f"-fsanitize={sanitizers}", test, *core, "-o", binary)
    result = run(binary)
    assert (result.stdout, result.stderr) == ("all passed\n", "")
