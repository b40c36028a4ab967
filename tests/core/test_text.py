from byline.core.text import plural


def test_only_one_of_a_thing_is_singular():
    assert [plural(count, "line") for count in (0, 1, 2)] == ["0 lines", "1 line", "2 lines"]
    assert [plural(count, "reply", "replies") for count in (1, 2)] == ["1 reply", "2 replies"]
