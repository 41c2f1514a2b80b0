import os

from hermes_codex.base.files import matching


def test_a_folder_that_goes_while_it_is_searched_is_passed_over(tmp_path, monkeypatch):
    for name in ("going", "staying"):
        (tmp_path / name / "1").mkdir(parents=True)
        (tmp_path / name / "1" / "out.jsonl").touch()
    scandir = os.scandir

    def vanish_then_scan(path):
        if str(path).endswith("going"):
            (tmp_path / "going").rename(tmp_path.parent / f"{tmp_path.name}-gone")
        return scandir(path)

    monkeypatch.setattr(os, "scandir", vanish_then_scan)

    assert matching(tmp_path, "*/*/out.jsonl") == [tmp_path / "staying" / "1" / "out.jsonl"]
