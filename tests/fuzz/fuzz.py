"""Coverage-guided fuzzing of support/fuzzing.py's properties, with the core under sanitizers.

    python tests/fuzz/fuzz.py --minutes 30

It needs Linux, clang with its run-time libraries, and `pip install atheris`. The corpus and any
failing input are left in build/fuzz.
"""

import argparse
import os
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/fuzz"
NAMES = ("sgf", "server_record", "game_file", "archive", "gtp", "uci", "usi", "native")
_FLAGS = "-O1 -g -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize=vptr,function"


def build():
    """Install a copy of the package whose core is instrumented."""
    shutil.rmtree(BUILD / "site", ignore_errors=True)
    flags = {"CXX": "clang++", "CXXFLAGS": f"{_FLAGS} -fno-sanitize-recover=all"}
    settings = [f"build-dir={BUILD / 'cmake'}", "cmake.build-type=Debug", "install.strip=false"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--no-build-isolation"]
    options = [f"--target={BUILD / 'site'}", *(f"--config-settings={s}" for s in settings)]
    subprocess.run([*pip, *options, ROOT], env=os.environ | flags, check=True)


def start(name, seconds):
    """With -S, Python does not find the editable install."""
    packages = Path(sysconfig.get_path("platlib"))
    runtime = subprocess.check_output(["clang++", "-print-file-name=libstdc++.so"], text=True)
    environment = {
        "PYTHONPATH": os.pathsep.join(map(str, [BUILD / "site", ROOT / "tests", packages])),
        "LD_PRELOAD": f"{packages / 'asan_with_fuzzer.so'} {runtime.strip()}",
        "ASAN_OPTIONS": "detect_leaks=0",
    }
    command = [sys.executable, "-S", __file__, "--inside", name, "--minutes", str(seconds / 60)]
    return subprocess.run(command, env=os.environ | environment).returncode


def fuzz(name, seconds):
    import atheris

    with atheris.instrument_imports(include=["keima", "support"]):
        from support import fuzzing

    holds_for, corpus = getattr(fuzzing, name), BUILD / name
    corpus.mkdir(exist_ok=True)
    for number, example in enumerate(fuzzing.PROPERTIES[holds_for]):
        (corpus / f"example-{number}").write_bytes(example)
    options = [f"-max_total_time={seconds:.0f}", "-timeout=10", f"-artifact_prefix={corpus}-"]
    if name == "archive":
        # liblzma reserves the dictionary that a header names, up to 4 GB, and touches only what it
        # unpacks. The limit on resident memory still holds.
        options.append("-malloc_limit_mb=4200")
    atheris.Setup([__file__, str(corpus), *options], holds_for)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=NAMES)
    parser.add_argument("--minutes", type=float, default=30, help="for all of them together")
    parser.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = parser.parse_args()
    seconds = 60 * options.minutes / len(options.names)
    if options.inside:
        fuzz(*options.names, seconds)
    build()
    failed = [name for name in options.names if start(name, seconds)]
    sys.exit(f"Failed: {', '.join(failed)}." if failed else 0)


if __name__ == "__main__":
    main()
