from pathlib import Path

import pytest

from ccloop.tasks.ticking import write_boxes
from ccloop.tasks.todo import read_todo


@pytest.mark.parametrize("box", ["[ ]", "[]"])
def test_the_file_keeps_its_inode_mode_and_link(tmp_path, box):
    real, link = tmp_path / "real.md", tmp_path / "todo.md"
    real.write_bytes(f"\ufeff# é\r\n- {box} T1 a\r\n  - [ ] step\r\n- [ ] T2 b".encode())
    real.chmod(0o660)
    link.symlink_to(real)
    before, stat = read_todo(link), real.stat()
    assert write_boxes(link, before, before.ticked("T1"))
    assert real.read_bytes() == "\ufeff# é\r\n- [x] T1 a\r\n  - [x] step\r\n- [ ] T2 b".encode()
    assert (real.stat().st_ino, real.stat().st_mode) == (stat.st_ino, stat.st_mode)
    assert link.is_symlink() and sorted(tmp_path.iterdir()) == [real, link]


@pytest.mark.parametrize("edited", ["- [ ] T9 a\n", "- [ ] T1 a\n- [ ] T2 b\n", "", None])
def test_a_file_that_has_changed_is_left_alone(tmp_path, edited):
    path = tmp_path / "todo.md"
    path.write_text("- [ ] T1 a\n")
    before = read_todo(path)
    path.unlink() if edited is None else path.write_text(edited)
    assert not write_boxes(path, before, before.ticked("T1"))
    assert (path.read_text() if path.exists() else None) == edited


def test_ticking_what_is_ticked_changes_nothing(tmp_path):
    path = tmp_path / "todo.md"
    path.write_text("- [X] T1 a\n")
    before = read_todo(path)
    assert write_boxes(path, before, before.ticked("T1"))
    assert path.read_text() == "- [X] T1 a\n"


def test_a_write_that_breaks_off_leaves_a_whole_file(tmp_path, monkeypatch):
    path = tmp_path / "todo.md"
    path.write_text("- [] T1 a\n- [ ] T2 b\n")
    before = read_todo(path)

    def write_half(target, data):
        target.write_text(data[:8].decode())
        raise OSError("disk full")

    monkeypatch.setattr(Path, "write_bytes", write_half)
    with pytest.raises(OSError, match="disk full"):
        write_boxes(path, before, before.ticked("T1"))
    assert path.read_text() == "- [x] T1 a\n- [ ] T2 b\n"
