import pytest

from ptrgen import InputError
from ptrgen.course.site import write_site


def test_write_site_refuses_to_overwrite_unrelated_index(tmp_path):
    (tmp_path / "index.html").write_text("my home page")
    with pytest.raises(InputError, match="not written by ptrgen site"):
        write_site(tmp_path, None, {})


def test_write_site_reports_unparsable_lesson_before_writing(tmp_path):
    (tmp_path / "mine.md").write_text("no header")
    with pytest.raises(InputError, match=r"mine\.md, line 1"):
        write_site(tmp_path / "site", tmp_path, {})
    assert not (tmp_path / "site").exists()
