import io
import tarfile
from itertools import chain, repeat

import pytest
from helpers import mail

from nbspam.errors import StoreError
from nbspam.stores.containers import tar_files
from nbspam.stores.files import file_entries

FORMATS = {"gnu": tarfile.GNU_FORMAT, "pax": tarfile.PAX_FORMAT}


def entries(members, form, cut=None):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=FORMATS[form]) as archive:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return list(file_entries(io.BytesIO(file.getvalue()[:cut]), "a.tar", "a.tar", ()))


def header(kind, size):
    member = tarfile.TarInfo("name")
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize("form", FORMATS)
def test_long_paths_and_large_members_are_read(form):
    members = [(f"{'folder/' * 570}{number}.eml", mail("word " * 30_000 * number)) for number in range(12)]
    assert [entry.data for entry in entries(members, form)] == [data for _, data in members]


@pytest.mark.parametrize("form", FORMATS)
def test_what_precedes_a_huge_name_is_kept(form):
    first, refusal = entries([("1.eml", mail()), ("a" * 100_000, mail())], form)
    assert first.data == mail()
    assert "name or header" in refusal.problem


def test_an_archive_that_ends_inside_a_member_is_reported():
    [entry] = entries([("1.eml", mail("word " * 30_000))], "gnu", cut=100_000)
    assert "cut short" in entry.problem


@pytest.mark.parametrize(
    ("first", "rest"),
    [
        *((header(kind, 2**31), b"a" * 512) for kind in (b"L", b"K", b"x", b"g")),
        (header(b"L", 0), header(b"L", 0)),
    ],
    ids=["long name", "long link", "pax", "global pax", "chain"],
)
def test_a_huge_header_is_refused_unread(first, rest):
    blocks = repeat(rest, 10_000)
    with pytest.raises(StoreError, match="name or header"), tar_files(chain([first], blocks)) as files:
        list(files)
    assert len(list(blocks)) > 9_900
