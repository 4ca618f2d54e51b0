import gzip

from helpers import mail, make_maildir

from nbspam.stores.sources import open_store


def test_a_long_compressed_message_is_read_to_its_end(tmp_path):
    raw = mail("some words\n" * 20_000)
    [entry] = open_store(str(make_maildir(tmp_path, [gzip.compress(raw)]))).entries()
    whole = entry.loaded().data == raw
    assert whole
