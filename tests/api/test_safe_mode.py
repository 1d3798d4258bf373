import pytest

import hayrick


def test_safe_mode_by_hand_holds_for_every_handle_of_a_folder_until_it_is_left(tmp_path):
    with hayrick.open(tmp_path) as one, hayrick.open(tmp_path) as other:
        blob_id, bucket = other.put(b"kept"), other.bucket("photos", create=True)
        assert "operator" in one.admin.set_safe_mode(True)
        changes = [lambda: other.put(b"x"), lambda: other.delete(blob_id), lambda: bucket.put("a", b"x"), other.compact]
        for change in (*changes, lambda: other.bucket("more", create=True), lambda: other.fsck(repair=True)):
            with pytest.raises(hayrick.Unavailable, match="safe mode"):
                change()
        assert other.get(blob_id) == b"kept" and other.fsck().ok
    with hayrick.open(tmp_path) as again:
        assert again.status()["safe_mode"]
        assert again.admin.set_safe_mode(False) == "" and not again.status()["safe_mode"]
        again.delete(blob_id)
