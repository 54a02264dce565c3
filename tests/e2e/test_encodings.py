"""The characters that are read from a file, by its encoding."""

import pytest

pytestmark = pytest.mark.any_libfabric

BEFORE, AFTER = "[a", "z]\ntest = lat\nsize = 8\nmax-p50 = 1us\n"
SIGNS = " ".join("\u20ac\u2026\u2122\u0160\u0153\u00e9\u00b5\u2014")
WIDE = "\u03bc\u7bc0\U0001f680"


@pytest.mark.parametrize("encoding, saved, read", [
    ("cp1252", SIGNS.encode("cp1252"), SIGNS),
    ("cp1252", b"\x81\x9d", "\ufffd\ufffd"),
    ("cp1252", b"\xed\xa0\x80", "\u00ed \u20ac"),
    ("cp1252", b"\xf6\xb5\xb5\xb5", "\u00f6\u00b5\u00b5\u00b5"),
    ("utf-8", WIDE.encode() + b"\xe9" + WIDE.encode(), WIDE + "\u00e9" + WIDE),
    ("utf-8", "\u200b\u2013\u202f\ufeff\u2019".encode(), "- '"),
    ("utf-16-le", WIDE.encode("utf-16-le"), WIDE),
    ("utf-16-be", WIDE.encode("utf-16-be"), WIDE),
    ("utf-16-le", b"\x00\xd8x\x00\x00\xdc", "\ufffdx\ufffd"),
], ids=["1252", "unassigned in 1252", "1252 like a surrogate", "1252 like long UTF-8", "mixed",
        "word processor", "16 little", "16 big", "lone surrogates"])
def test_a_section_name_keeps_its_characters(local, tmp_path, encoding, saved, read):
    (tmp_path / "site.ini").write_bytes(BEFORE.encode(encoding) + saved + AFTER.encode(encoding))
    assert f"[a{read}z]\n" in local.start("check --dry-run", tmp_path / "site.ini").expect().out


@pytest.mark.parametrize("encoding, end", [("utf-8", b"\xe2\x82"), ("utf-16", b"x")])
def test_a_file_that_is_cut_inside_a_character_of_a_comment_is_read(local, tmp_path, encoding, end):
    (tmp_path / "site.ini").write_bytes(f"{BEFORE}{AFTER}# ".encode(encoding) + end)
    assert "[az]\n" in local.start("check --dry-run", tmp_path / "site.ini").expect().out
