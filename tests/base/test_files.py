import pytest

from keima import KeimaError
from keima.base.files import atomic_write, path_digest, read_manifest


def test_a_failed_write_leaves_the_old_file_and_no_draft(tmp_path):
    (tmp_path / "file").write_text("old")

    def fail():
        with atomic_write(tmp_path / "file") as draft:
            draft.write_text("half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fail()
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("file", "old")]


def test_a_failed_write_leaves_no_new_parent_folders(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_write(tmp_path / "a" / "b" / "file"):
        raise KeyboardInterrupt
    assert list(tmp_path.iterdir()) == []


def test_a_folders_digest_covers_names_and_bytes_but_not_its_place(tmp_path):
    contents = [("x", "1"), ("x", "1"), ("y", "1"), ("x", "2")]
    for number, (name, text) in enumerate(contents):
        (tmp_path / str(number)).mkdir()
        (tmp_path / str(number) / name).write_text(text)
    digests = [path_digest(tmp_path / str(number)) for number in range(4)]
    assert digests[0] == digests[1]
    assert len(set(digests)) == 3


@pytest.mark.parametrize(
    ("text", "message"), [('{"format": 2}', "Upgrade"), ("[]", "not a model"), ("{", "not a model")]
)
def test_a_manifest_that_cannot_be_read_is_refused(tmp_path, text, message):
    (tmp_path / "m.json").write_text(text)
    with pytest.raises(KeimaError, match=message):
        read_manifest(tmp_path / "m.json", "model", version=1)
