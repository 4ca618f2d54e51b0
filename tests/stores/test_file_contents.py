import gzip

from helpers import mail, make_maildir

from nbspam.stores.sources import open_store


def test_a_long_compressed_message_is_read_to_its_end(tmp_path):
    raw = mail("some words\n" * 20_000)
    [entry] = open_store(str(make_maildir(tmp_path, [gzip.compress(raw)]))).entries()
    whole = entry.loaded().data == raw
    assert whole


def test_another_message_under_the_same_name_has_another_fingerprint(tmp_path):
    def fingerprint(raw):
        (tmp_path / "1").write_bytes(raw)
        [entry] = open_store(str(tmp_path)).entries()
        return entry.fingerprint

    assert fingerprint(mail("first")) != fingerprint(mail("the second"))
