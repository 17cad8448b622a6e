"""Keima's C++ core. Each module here is compiled from `src/native/bindings/<name>.cpp`."""

import hashlib
from pathlib import Path

from keima._native import go
from keima.base.errors import KeimaError

_HERE = Path(__file__).resolve().parent

# A wheel holds the C++ sources here; a checkout has them beside the package.
SOURCES = _HERE / "src" if (_HERE / "src").is_dir() else _HERE.parents[1] / "native"


def source_digest(folder: Path) -> str:
    """Return a SHA-256 digest of the C++ source files under `folder`.

    CMakeLists.txt computes the same digest and compiles it into the extension, so comparing the two
    shows whether the sources have changed since they were compiled.
    """
    files = sorted(folder.rglob("*.[ch]pp"), key=str)
    digests = "".join(hashlib.sha256(file.read_bytes()).hexdigest() for file in files)
    return hashlib.sha256(digests.encode()).hexdigest()


if source_digest(SOURCES) != go.SOURCE_DIGEST:
    raise KeimaError("The C++ sources have changed since they were compiled. Run `make install`.")
