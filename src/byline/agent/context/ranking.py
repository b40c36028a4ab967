"""Word search: BM25 and English stemming from SQLite, over a table that lasts for one query."""

import re
import sqlite3
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing
from typing import TypeVar

from byline.agent.context.text_files import excerpt

K = TypeVar("K")

_SNIPPET = 400
_MOST_WORDS = 32
_MOST_COMPLETIONS = 256
# Thai, kana, Han and Hangul put no spaces between words, so pairs of characters are matched.
_UNSPACED = re.compile("([\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]+)")
_ASCII_WORD = re.compile("[a-z0-9]+")
_ACCENTS = re.compile("[\u0300-\u036f\ud800-\udffføłđ\u0131]")
_STROKED = {"ø": "o", "ł": "l", "đ": "d", "\u0131": "i"}
_COMMON = re.compile(
    "a|about|an|and|are|as|at|be|by|did|do|does|for|from|how|i|in|is|it|me|my|of|on|or|s|t|that"
    "|the|this|to|was|we|what|when|where|which|who|why|with|you"
)


def best(query: str, passages: Iterable[tuple[K, str]], most: int) -> list[tuple[K, str]]:
    """A snippet of each of the `most` best passages. Of two that are as good, the earlier wins.

    A passage in which the query's words only begin longer ones comes after those that have one.
    """
    if not (words := _words(query)):
        return []
    stems = terms(query)
    # Indexing costs far more than this look for the stems.
    folded = ((key, text, fold(text)) for key, text in passages)
    likely = [row for row in folded if any(stem in row[2] for stem in stems)]
    texts = [row[2] for row in likely]
    with closing(_index(texts)) as index:
        whole, begun = _ranks(index, words), _ranks(index, _completions(words, texts))
    ranked = sorted(
        whole | begun,
        key=lambda row: (row not in whole, whole.get(row, 0) + begun.get(row, 0) / 2, row),
    )
    return [(likely[row][0], snippet(likely[row][1], stems)) for row in ranked[: max(most, 0)]]


def terms(query: str) -> list[str]:
    """Stems without wildcards, of which `fold(text)` holds one if `text` matches `query`."""
    words = [word[:64] for word in _words(query)]
    stems, starts = stems_of(words), []
    for word in words:
        stem = stems[word]
        if word.isascii():
            while not stem.startswith(word):
                word = word[:-1]
            # Forms differ at the end of a stem: "study" and "studies", "file" and "filing".
            word = re.sub("(?<=..)[eiy]$", "", word)
        else:
            word = re.sub("(?<=...)[a-z]+$", "", word)
        starts.append(word[:5])
    return list(dict.fromkeys(starts))


def beginnings(query: str) -> set[str]:
    """The first two characters of every word that can match."""
    return {it[:2] for pair in stems_of(_words(query)).items() for it in pair}


def wanted_stems(
    query: str, counts: Mapping[tuple[str, str], int]
) -> tuple[Counter[str], Counter[str]]:
    """Those of the query's words, and those of the commonest longer words that they begin.

    `counts` tells how often each word, with its stem, occurs in the texts.
    """
    words, begun = _words(query), Counter[str]()
    for word in _completable(words):
        longer = Counter(
            {it: n for it, n in counts.items() if n and it[0].startswith(word) and it[0] != word}
        )
        begun.update(stem for (_, stem), _ in longer.most_common(_MOST_COMPLETIONS // len(words)))
    return Counter(stems_of(words).values()), begun


def tokens(text: str) -> tuple[list[str], list[str]]:
    """Its folded words, and its pairs of characters in scripts that have no spaces."""
    folded = fold(text)
    if folded.isascii():
        return _ASCII_WORD.findall(folded), []
    letters = _letters(folded)
    return _spaced(letters).split(), [
        it for run in _UNSPACED.findall(letters) for it in _pairs(run)
    ]


def stems_of(words: list[str]) -> dict[str, str]:
    """Of each of some folded words."""
    spaced = [word for word in words if not _UNSPACED.match(word)]
    with closing(_index(spaced)) as index:
        # The stemmer works on bytes, and can cut a character in two.
        index.text_factory = lambda stem: stem.decode(errors="replace")
        index.execute("CREATE VIRTUAL TABLE stems USING fts5vocab(passages, instance)")
        stems = {spaced[row]: stem for row, stem in index.execute("SELECT doc, term FROM stems")}
    return {word: stems.get(word, word) for word in words}


def fold(text: str) -> str:
    """`text` without case or accents."""
    if text.isascii():
        return text.lower()
    apart = unicodedata.normalize("NFKD", text).casefold()
    return unicodedata.normalize("NFC", _ACCENTS.sub(lambda m: _STROKED.get(m[0], ""), apart))


def _words(query: str) -> list[str]:
    """Only letters, digits and marks are left, so none of it can be FTS syntax."""
    words = []
    for run in _UNSPACED.sub(r" \1 ", _letters(fold(query))).split():
        words += (_pairs(run) if _UNSPACED.match(run) else []) or [run]
    significant = [word for word in words if not _COMMON.fullmatch(word)]
    return list(dict.fromkeys(significant or words))[:_MOST_WORDS]


def _letters(text: str) -> str:
    """With a space in place of all but letters, digits and marks."""
    return text.translate(
        {ord(c): " " for c in set(text) if unicodedata.category(c)[0] not in "LNM"}
    )


def _pairs(run: str) -> list[str]:
    return [run[n : n + 2] for n in range(len(run) - 1)]


def _completable(words: list[str]) -> list[str]:
    shortest = 2 if len(words) == 1 else 3
    return [word for word in words if len(word) >= shortest and not _UNSPACED.match(word)]


def _completions(words: list[str], texts: list[str]) -> list[str]:
    """The longer words that they begin. FTS5's `*` sees only stems: no "runni" in "running"."""
    found: list[str] = []
    for word in _completable(words):
        # With the word first, the pattern is found by a fast scan for it.
        longer = re.compile(rf"{word}(?<![^\W_]{word})[^\W_]+")
        counts = Counter(it for text in texts for it in longer.findall(text))
        found += [it for it, _ in counts.most_common(_MOST_COMPLETIONS // len(words))]
    return found


def _ranks(index: sqlite3.Connection, words: list[str]) -> dict[int, float]:
    """Of each row that has any of the words. The lowest is the best."""
    if not words:
        return {}
    wanted = " OR ".join(f'"{_spaced(word)}"' for word in words)
    return dict(index.execute("SELECT rowid, rank FROM passages WHERE passages MATCH ?", (wanted,)))


def _spaced(text: str) -> str:
    return text if text.isascii() else _UNSPACED.sub(lambda m: f" {' '.join(m[0])} ", text)


def _index(texts: Iterable[str]) -> sqlite3.Connection:
    index = sqlite3.connect(":memory:")
    index.execute("PRAGMA temp_store = MEMORY")  # Private text must not spill into /tmp.
    index.execute(
        "CREATE VIRTUAL TABLE passages USING fts5(text, content='', "
        "tokenize=\"porter unicode61 categories 'L* N* M*'\")"
    )
    rows = enumerate(map(_spaced, texts))
    index.executemany("INSERT INTO passages (rowid, text) VALUES (?, ?)", rows)
    return index


def snippet(text: str, stems: Sequence[str]) -> str:
    text, step = " ".join(text.split()), _SNIPPET // 4
    starts = [re.compile(s if _UNSPACED.match(s) else rf"(?<![a-z]){s}") for s in stems]

    def score(start: int) -> list[int]:
        window = fold(text[start : start + _SNIPPET])
        return [sum(bool(s.search(part)) for s in starts) for part in (window, window[step:-step])]

    start = max(range(0, max(len(text) - _SNIPPET, 0) + step, step), key=score)
    return excerpt(text, start, _SNIPPET)
