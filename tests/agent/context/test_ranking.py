import pytest

from byline.agent.context.ranking import best, fold, terms


def order(query, *texts):
    return [key for key, _ in best(query, enumerate(texts), 5)]


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("cafe", "Le CAFÉ"),
        ("Zürich", "zu\u0308rich"),
        ("lodz", "Łódź"),
        ("strasse", "Straße"),
        ("studies", "a study"),
        ("study", "she studied"),
        ("file", "filing"),
        ("running", "he runs"),
        ("ЖИЗНЬ", "жизнь"),
        ("東京の天気", "明日は東京へ行く"),
        ("猫", "我的猫很好"),
        ("python", "我用Python写"),
        ("서울", "서울에서 만나요"),
        ("किताब", "मेरी किताब"),
        ("the who", "The Who played"),
    ],
)
def test_another_form_of_a_word_is_found_and_passes_the_prefilter(query, text):
    assert order(query, "nothing here 京都 कि", text) == [1]
    assert any(term in fold(text) for term in terms(query))


@pytest.mark.parametrize("query", ['tea" OR', "NEAR(tea", "text:tea*", "-tea ^", "tea%_\0\ud800"])
def test_a_query_is_never_syntax(query):
    assert order(query, "coffee", "tea \udc80") == [1]
    assert all(term.isalnum() for term in terms(query))


def test_a_query_without_words_finds_nothing():
    assert order("?! *", "?! *") == terms("") == []


def test_rare_words_and_more_words_rank_higher():
    texts = ["the meeting"] * 9 + ["my dentist", "dentist meeting", "what is the time"]
    assert order("when is the dentist meeting", *texts) == [10, 9, 0, 1, 2]


@pytest.mark.parametrize("after", [0, 500])
def test_the_snippet_shows_the_match(after):
    ((_, snippet),) = best("cafe", [("k", "größe " * 500 + "Café" + " end" * after)], 1)
    assert "Café" in snippet and len(snippet) <= 402


@pytest.mark.parametrize(
    ("query", "text"),
    [("inv", "Invoices"), ("runni", "running"), ("generati", "a generation"), ("прив", "Привет")],
)
def test_the_start_of_a_word_finds_it(query, text):
    assert order(query, f"x{query}x", text) == [1]


def test_a_whole_word_comes_before_a_longer_one_and_a_start_breaks_a_tie():
    assert order("car", "carpet carpet", "a car") == [1, 0]
    assert order("gas inv", "gas stove", "gas invoice", "other")[0] == 1
