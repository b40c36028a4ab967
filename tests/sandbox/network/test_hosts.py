import pytest

from byline.core.hosts import canonical, check_entry, is_listed, label, may_reach

PUBLIC = "93.184.215.14"
INNER = [
    "127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.1.1", "100.64.0.1", "0.0.0.0",
    "224.0.0.1", "240.0.0.1", "255.255.255.255", "192.0.0.192", "198.18.0.1", "::", "::1",
    "fe80::1", "fd00::1", "fec0::1", "ff0e::1", "::ffff:127.0.0.1", "::127.0.0.1", "2001::1",
    "64:ff9b::10.0.0.1", "64:ff9b:1::1", "2002:c0a8:101::", "::ffff:100.64.0.1",
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "entry"),
    [
        (" Example.COM. ", "example.com"),
        ("*.Bücher.example:8443", "*.xn--bcher-kva.example:8443"),
        ("faß.example", "xn--fa-hia.example"),
        ("*", "*"),
        ("https://me:secret@Example.com:8443/a?b", "example.com:8443"),
        ("10.0.0.0/8:5432", "10.0.0.0/8:5432"),
        ("[FD00::/8]:80", "[fd00::/8]:80"),
        ("[0:0::1]", "::1"),
        ("0x7f.1", "127.0.0.1"),
    ],
)
def test_an_entry_has_one_form(text, entry):
    assert check_entry(text) == check_entry(entry) == entry


@pytest.mark.parametrize(
    "text",
    ["", "a b", "a..b", "ex*.com", "*.*.com", "*.10.0.0.1", "a:0", "a:65536", "a:", "a/b",
     "10.0.0.1/8", "1.2.3.256", "1.2.3.4 x", "fe80::1%eth0", "http://", "a\n.com", "é" * 99],
)  # fmt: skip
def test_a_faulty_entry_is_an_error_and_allows_nothing(text):
    with pytest.raises(ValueError):
        check_entry(text)
    assert not is_listed([text], "a", 80)


@pytest.mark.parametrize(
    ("entry", "host", "port", "listed"),
    [
        ("EXAMPLE.com", "example.com", 22, True),
        ("example.com", "www.example.com", 443, False),
        ("*.example.com", "a.b.example.com", 443, True),
        ("*.example.com", "example.com", 443, False),
        ("*.example.com", "badexample.com", 443, False),
        ("example.com:443", "example.com", 80, False),
        ("*:443", "example.com", 443, True),
        ("10.0.0.0/8", "10.9.9.9", 80, True),
        ("10.0.0.0/8", "10.example.com", 80, False),
    ],
)
def test_what_an_entry_covers(entry, host, port, listed):
    assert is_listed([entry], host, port) == listed


@pytest.mark.parametrize("address", INNER)
def test_an_inner_address_is_refused_unless_it_or_its_exact_name_is_listed(address):
    for entries in ([], ["*"], ["*.example.com"], ["other.example.com"], ["a.example.com:81"]):
        assert not may_reach(entries, "a.example.com", 80, address)
    assert may_reach(["a.example.com"], "a.example.com", 80, address)
    assert may_reach([address], "a.example.com", 80, address)


def test_a_listed_range_covers_its_addresses_in_any_form_and_on_its_port():
    for address in ("10.0.0.1", "::ffff:10.0.0.1", "64:ff9b::10.0.0.1"):
        assert may_reach(["10.0.0.0/24:80"], "a", 80, address)
        assert not may_reach(["10.0.0.0/24:81", "10.0.1.0/24"], "a", 80, address)


@pytest.mark.parametrize("address", [PUBLIC, "2606:4700::1", f"64:ff9b::{PUBLIC}"])
def test_a_public_address_needs_no_entry(address):
    assert may_reach([], "example.com", 443, address)


@pytest.mark.parametrize(
    "host", ["2130706433", "0x7f.1", "0177.0.0.1", "127.1", "127.0.0.1.", "127\u30020.0.\uff11"]
)
def test_an_odd_spelling_is_the_address_that_it_spells(host):
    assert canonical(host) == "127.0.0.1"


def test_a_question_names_the_port_unless_it_is_the_web_s():
    assert [label("a", 80), label("a", 443), label("::1", 22)] == ["a", "a", "[::1]:22"]
