"""Reading the user's own fingerprints, which come before the built-in ones."""

import re
from pathlib import Path

from msgspec.structs import replace

from byline.core.config.home import Home
from byline.core.config.shape import Key, WrongSetting, fit
from byline.core.config.toml import parse_toml
from byline.core.errors import UsageError, describe
from byline.core.system.files import decode_text
from byline.llm.fingerprints.rules import Rules, Signal, built_in


def load_rules(home: Home, *files: Path) -> Rules:
    own = [home.fingerprints] if home.fingerprints.exists() else []
    rules = built_in()
    for path in (*own, *files):
        try:
            rules = _checked(fit(parse_toml(decode_text(path.read_bytes())), Rules)).over(rules)
        except (WrongSetting, ValueError) as error:
            raise UsageError(f"{path}: {error}") from None
        except OSError as error:
            raise UsageError(describe(error)) from None
    return rules


def _checked(rules: Rules) -> Rules:
    for name, family in rules.families.items():
        for key in ("names", "ids", "shows_all"):
            _check_pattern(("families", name, key), getattr(family, key) or "")
    for name, pattern in rules.endpoints.items():
        _check_pattern(("endpoints", name), pattern)
    return Rules(
        {name.lower(): family for name, family in rules.families.items()},
        {name.lower(): pattern for name, pattern in rules.endpoints.items()},
        tuple(_signal(("signals", str(n)), signal) for n, signal in enumerate(rules.signals, 1)),
    )


def _signal(key: Key, signal: Signal) -> Signal:
    _check_pattern((*key, "pattern"), signal.pattern)
    _check_pattern((*key, "contradicts"), signal.contradicts or "")
    family, host = signal.family, signal.host
    if not family and not host:
        raise WrongSetting(key, "needs a family, a host or both.")
    return replace(
        signal,
        family=family and family.lower(),
        host=host and host.lower(),
        shared_with=tuple(map(str.lower, signal.shared_with)),
    )


def _check_pattern(key: Key, pattern: str) -> None:
    try:
        compiled = re.compile(f"(?:{pattern})", re.ASCII)
        re.compile(pattern, re.ASCII)
    except re.error as error:
        raise WrongSetting(key, f"is not a regular expression: {error.msg}.") from None
    except (RecursionError, OverflowError):
        raise WrongSetting(key, "nests too deeply or repeats too often.") from None
    # Patterns are joined into one, where their groups' names and numbers would clash.
    if compiled.groupindex or re.search(r"\\[1-9]", pattern):
        raise WrongSetting(key, "cannot name a group or refer back to one.")
