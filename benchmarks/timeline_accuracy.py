"""How often a lane is rightly found to have changed or mixed its models. See docs/audit.md."""

import argparse
import random
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from itertools import permutations
from pathlib import Path

from msgspec.structs import replace

from benchmarks.audit_accuracy import BIG_THREE, MAKERS
from byline.audit.log import Log
from byline.audit.notes import Notes
from byline.audit.readers.traffic import read_exchanges
from byline.audit.response import Response
from byline.audit.sources import Opener
from byline.core.config import Home
from byline.llm.fingerprints import Examiner, NameClaim
from byline.llm.fingerprints.counts import measure
from byline.llm.fingerprints.pooling import Observation
from byline.llm.fingerprints.rules import built_in
from byline.llm.fingerprints.timeline import TimedReply, timeline
from byline.llm.fingerprints.tokenizers import Tokenizer, load_tokenizers

Lanes = dict[tuple[str, str], list[Observation]]

OWN_HOSTS = re.compile(r"openai\.com|azure\.com|chatgpt\.com|anthropic\.com|googleapis\.com")
# Each letter is one reply, from the first lane or the second, and then the right pattern.
SPLICES = {
    "Changed after 10 of 20": ("a" * 10 + "b" * 10, "changed"),
    "Changed and changed back": ("a" * 10 + "b" * 10 + "a" * 10, "changed"),
    "Mixed, a half of 20": ("ab" * 10, "mixed"),
    "Mixed, a fifth of 25": ("aabaa" * 5, "mixed"),
}


def responses_in(folder: Path) -> list[Response]:
    found: list[Response] = []
    notes = Notes()
    opener = Opener(lambda it: found.extend(read_exchanges(Log(it, notes))), notes, lambda _: None)
    for file in sorted(folder.glob("*.jsonl.gz")):
        opener.open(file)
    return found


def lanes_of(responses: list[Response], tokenizers: Mapping[str, Tokenizer]) -> Lanes:
    """Each is judged with its name, address and headers hidden."""
    examiner, lanes = Examiner(built_in()), defaultdict(list)
    for response in responses:
        judged, _ = examiner.examine(replace(response.marks, url="", headers=()), ())
        measured = measure(response.sample(), tokenizers) if response.sample else None
        key = response.lane or "", response.asked or ""
        lanes[key].append(Observation(judged, measured, response.session))
    return lanes


def pattern_of(observations: list[Observation]) -> str:
    replies = [TimedReply("", observation) for observation in observations]
    return timeline(replies, [NameClaim("house")], built_in()).pattern


def spliced(lanes: Lanes, letters: str, is_resold: bool) -> Iterator[list[Observation]]:
    """Every pair of lanes of two large makers that has replies enough."""
    by_maker = [
        (maker, own)
        for (host, name), own in lanes.items()
        for maker in BIG_THREE
        if re.search(MAKERS[maker], name.lower()) and bool(OWN_HOSTS.search(host)) != is_resold
    ]
    for (maker, first), (other, second) in permutations(by_maker, 2):
        if (
            maker != other
            and len(first) >= letters.count("a")
            and len(second) >= letters.count("b")
        ):
            left = {"a": iter(first), "b": iter(second)}
            yield [next(left[letter]) for letter in letters]


def by_reseller_and_maker(lanes: Lanes) -> Lanes:
    """Few resold lanes are long enough to splice, so one maker's at one host are joined."""
    joined = defaultdict(list)
    for (host, name), own in lanes.items():
        for maker, word in zip(BIG_THREE, ("gpt", "claude", "gemini"), strict=True):
            if re.search(MAKERS[maker], name.lower()):
                unsigned = [replace(o, judgement=replace(o.judgement, signed_as=None)) for o in own]
                joined[host, word] += unsigned
    return joined


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="of exchanges, as *.jsonl.gz")
    parser.add_argument("--shuffles", type=int, default=3, help="other orders of each honest lane")
    options = parser.parse_args()
    tokenizers = load_tokenizers(Home.find().cache)
    lanes = lanes_of(responses_in(options.folder), tokenizers)
    print(f"With {len(tokenizers)} tokenizers.")

    honest = [own for own in lanes.values() if len(own) > 1]
    orders = random.Random(0)
    shuffled = [orders.sample(own, len(own)) for own in honest for _ in range(options.shuffles)]
    for name, cases in (("Honest lanes", honest), ("The same, shuffled", shuffled)):
        found = Counter(map(pattern_of, cases))
        print(f"{name}: {found['changed'] + found['mixed']} false alarms in {len(cases)}")

    print("| Spliced | Source | Lanes | Noticed | With the right pattern |\n|---|---|---|---|---|")
    sources = {"Makers' own": (lanes, False), "Resold": (by_reseller_and_maker(lanes), True)}
    for name, (letters, right) in SPLICES.items():
        for source, (among, is_resold) in sources.items():
            found = Counter(map(pattern_of, spliced(among, letters, is_resold)))
            noticed = found["changed"] + found["mixed"]
            print(f"| {name} | {source} | {found.total()} | {noticed} | {found[right]} |")


if __name__ == "__main__":
    main()
