"""The made-up requests of a live check, and what counts as a right answer to each. No I/O."""

import base64
import io
import re
from itertools import groupby
from random import Random

from msgspec.structs import replace

from byline.core.conversation import Image, Message, Request, Text, Tool, ToolResult
from byline.llm.routing import Choice

LOCKER_TOOL = Tool(
    "open_locker",
    "Opens a locker, and returns the label of the parcel inside.",
    {
        "type": "object",
        "properties": {"number": {"type": "integer", "description": "The locker's number."}},
        "required": ["number"],
    },
)

_SYSTEM = "You are answering a short connection test. Be brief."
_PLAIN_OUTPUT = 256
_REASONING_OUTPUT = 2048  # Half may go to thinking, and Claude's least budget for that is 1,024.
# The highest minimum that a provider is known to set for caching is 4,096 tokens, and a word is
# at least one token.
_LONG_PREFIX_WORDS = 4400
_SHORT_PREFIX_WORDS = 300  # llama.cpp has no minimum, and a CPU reads slowly.
_STRIPES = 5
_COLOURS = {
    "red": (230, 0, 0),
    "green": (0, 170, 0),
    "blue": (0, 60, 255),
    "yellow": (255, 235, 0),
    "purple": (140, 0, 170),
    "black": (0, 0, 0),
}
_OTHER_NAMES = {"violet": "purple", "magenta": "purple", "gold": "yellow", "lime": "green"}
_WORDS = ("harbor", "maple", "lantern", "meadow", "pebble", "walnut", "violin", "saddle")
_ANIMALS = ("cat", "dog", "fox", "hen", "owl", "pig", "cow", "bee")
_THINGS = ("hat", "cup", "map", "pen", "jar", "bag", "toy", "egg")
_PLACES = ("box", "van", "hut", "bed", "car", "den", "pot", "bus")


class Prompts:
    """One run's requests. Their answers are drawn afresh, so none can be guessed or cached."""

    def __init__(self, choice: Choice, random: Random) -> None:
        room = _PLAIN_OUTPUT if choice.model.reasoning == "none" else _REASONING_OUTPUT
        self.max_output = min(room, choice.model.max_output or room)
        self._cache_key = f"doctor-{random.getrandbits(64):016x}"
        self.phrase, self.label = (
            f"{word} {random.randrange(1000, 10_000)}" for word in random.sample(_WORDS, 2)
        )
        self.colours = random.sample(list(_COLOURS), _STRIPES)

        self.text = self._request(Text(f'Repeat this exactly: "{self.phrase}"'))
        self.stream = self._request(Text("Count from 1 to 50 in digits, with commas between."))
        # The sum gives a model that chooses when to think a reason to. Any locker opens.
        one, other = random.randrange(23, 99), random.randrange(23, 99)
        is_plain = choice.model.reasoning == "none"
        number = one if is_plain else f"the remainder of {one} * {other} divided by 17"
        task = (
            f"Use {LOCKER_TOOL.name} to open my locker, and tell me the label of the parcel in it. "
            f"Its number is {number}."
        )
        self.tools = replace(self._request(Text(task)), tools=(LOCKER_TOOL,))
        self.image = self._request(
            _stripes(self.colours),
            Text("Name the colour of each stripe in this image, from left to right, in English."),
        )
        story = _story(_prefix_words(choice), random)
        self.cache = replace(
            self._request(Text("Reply with the word OK.")),
            system=f"{_SYSTEM} This is test {self._cache_key}. Its sample text follows.\n\n{story}",
        )

    def after_tool_call(self, reply: Message) -> Request:
        results = (ToolResult(it.id, f"The parcel's label: {self.label}") for it in reply.calls)
        return _continued(self.tools, reply, Message("user", tuple(results)))

    def after_cache_write(self, reply: Message) -> Request:
        """The conversation grows by a turn, as the agent's do."""
        return _continued(self.cache, reply, Message("user", (Text("Reply with OK once more."),)))

    def _request(self, *parts: Text | Image) -> Request:
        # Like the agent's requests, it names no effort, so the model's own setting is tried.
        return Request(
            (Message("user", parts),),
            _SYSTEM,
            max_output=self.max_output,
            cache_key=self._cache_key,
        )


def contains_phrase(answer: str, phrase: str) -> bool:
    """Whatever the case, spacing and punctuation."""
    return re.sub(r"[\W_]", "", phrase) in re.sub(r"[\W_]", "", answer.lower())


def names_colours(answer: str, colours: list[str]) -> bool:
    """Whether it has these colours in order, with any other words round them."""
    words = (_OTHER_NAMES.get(word, word) for word in re.findall("[a-z]+", answer.lower()))
    named = [colour for colour, _ in groupby(word for word in words if word in _COLOURS)]
    return " ".join(colours) in " ".join(named)


def _continued(request: Request, *messages: Message) -> Request:
    return replace(request, messages=request.messages + messages)


def _prefix_words(choice: Choice) -> int:
    if choice.lane.kind in ("local", "ollama"):
        return _SHORT_PREFIX_WORDS
    context = choice.model.context
    return min(_LONG_PREFIX_WORDS, context // 3) if context else _LONG_PREFIX_WORDS


def _story(words: int, random: Random) -> str:
    pick, sentence = random.choice, "The {} put a {} in the {}."
    count = words // len(sentence.split()) + 1
    return " ".join(
        sentence.format(pick(_ANIMALS), pick(_THINGS), pick(_PLACES)) for _ in range(count)
    )


def _stripes(colours: list[str]) -> Image:
    import PIL.Image

    width, height = 80, 240
    picture = PIL.Image.new("RGB", (width * len(colours), height))
    for number, colour in enumerate(colours):
        picture.paste(_COLOURS[colour], (number * width, 0, (number + 1) * width, height))
    picture.save(file := io.BytesIO(), "PNG")
    return Image("image/png", base64.b64encode(file.getvalue()).decode())
