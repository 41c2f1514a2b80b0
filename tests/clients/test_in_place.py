from hermes_codex.base.files import read_json
from hermes_codex.clients.hermes.in_place import overwrite


def test_a_record_is_replaced_in_the_same_file_and_leaves_nothing_of_a_longer_one(tmp_path):
    path = tmp_path / "record.json"
    overwrite(path, {"text": "长" * 100})
    first, inode = read_json(path), path.stat().st_ino
    overwrite(path, {})
    assert (first, path.read_bytes(), path.stat().st_ino) == ({"text": "长" * 100}, b"{}\n", inode)
