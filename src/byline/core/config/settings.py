"""The shape of config.toml."""

import hashlib
import re
from functools import cached_property, lru_cache
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta, Struct, field

from byline.core import catalog
from byline.core.catalog import ComputerFormat, LaneKind, Price, ReasoningStyle
from byline.core.config.calendars import CalendarSettings
from byline.core.config.channels import ChannelSettings
from byline.core.config.devices import DeviceSettings
from byline.core.config.mail import MailAccount
from byline.core.config.shopping import ShoppingSettings
from byline.core.config.temporal import Temporal
from byline.core.conversation import Purpose
from byline.core.errors import lacks_extra
from byline.core.mode import Mode

LOCAL_DEFAULT = "local/default"
DISABLE = "BYLINE_DISABLE"  # The variable that switches lanes and models off.
NO_OTEL = lacks_extra("proxy.traces", "otel")

Positive = Annotated[int, Meta(gt=0, le=10**9)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]
Days = Annotated[float, Meta(gt=0, le=36_500)]
Dollars = Annotated[float, Meta(ge=0)]
Shares = dict[str, Annotated[float, Meta(ge=0, le=10**9)]]


class Timeouts(Struct, frozen=True):
    """`[timeouts]`: how long to wait for a provider."""

    connect: Seconds = 20
    first_byte: Seconds = 600
    silence: Seconds = 600
    total: Seconds = 3600  # A host can send keep-alives for ever.


class Lane(Struct, frozen=True, dict=True):
    """`[lanes.NAME]`: one provider's endpoint, and the account that is used there."""

    kind: str = ""  # When left out, the lane's name is its kind.
    base_url: str | None = None
    key_env: str | None = None
    login: str | None = None
    token_url: str | None = None
    first_party: bool = False
    stream: bool = True
    timeouts: Timeouts | None = None
    on_mismatch: Literal["warn", "kill"] = "warn"
    headers: dict[str, str] = field(default_factory=dict)

    @cached_property
    def host(self) -> LaneKind:
        return _host(self.kind, self.base_url)

    @cached_property
    def url(self) -> str:
        return _endpoint(self.base_url or self.host.base_url or "", self.host.version_path)


@lru_cache(maxsize=256)
def _host(kind: str, base_url: str | None) -> LaneKind:
    """A plain Chat lane at a known host's address has that host's quirks and prices."""
    plain = catalog.kinds()[kind]
    if kind != "chat" or not base_url:
        return plain
    address = urlsplit(base_url).netloc.lower().replace("localhost", "127.0.0.1")
    for known in catalog.kinds().values():
        if known.dialect == "chat" and urlsplit(known.base_url or "").netloc == address:
            # Its address, its key and its models' names stay as the user wrote them.
            own = ("base_url", "version_path", "auth", "key_env", "open_ended")
            return msgspec.structs.replace(known, **{it: getattr(plain, it) for it in own})
    return plain


@lru_cache(maxsize=256)
def _endpoint(base: str, version: str) -> str:
    """The endpoint, with whatever part of its version path the user left off."""
    base = base.rstrip("/")
    whole = re.fullmatch(r"(.*)/(chat/completions|responses|messages)", base)
    if whole and urlsplit(base).path:  # The full address of a call, so taken at its word.
        return whole[1]
    if re.search(r"/v\d", urlsplit(base).path):
        return base
    partial = urlsplit(base).path.endswith(prefix := version.rpartition("/")[0])
    return (base.removesuffix(prefix) if partial else base) + version


class SpeechPrice(Struct, frozen=True):
    """A speech model's rates, in US dollars."""

    minute: Dollars = 0  # Of audio, heard or spoken.
    million_characters: Dollars = 0  # Of text to be spoken.

    def cost(self, seconds: float, characters: int) -> float:
        return round(self.minute * seconds / 60 + self.million_characters * characters / 1e6, 10)


class ModelSettings(Struct, frozen=True):
    """`[models."LANE/ID"]`: facts about a model, which override the catalogue's."""

    upstream: str | None = None
    like: str | None = None
    vendor: str | None = None
    context: Positive | None = None
    max_output: Positive | None = None
    reasoning: ReasoningStyle | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    images: bool | None = None
    sampling: bool | None = None
    price: Price | None = None
    speech_price: SpeechPrice | None = None
    toolset: Literal["small", "full"] | None = None
    computer: ComputerFormat | None = None
    trainable: bool | None = None  # Whether its terms let its output be trained on.
    # For the local lane only:
    tools: Literal["native", "schema", "guided"] | None = None
    path: str | None = None
    repo: str | None = None
    file: str | None = None
    quantize: Literal["Q4_0", "Q8_0"] | None = None


LONGEST_APPROVAL_HOURS = 168


class Limits(Struct, frozen=True):
    """`[limits]`: bounds on a turn, its commands and its subagents."""

    steps: Positive = 50
    seconds: Positive = 3600
    cost: Annotated[float, Meta(gt=0)] = 5.0
    tool_output: Annotated[int, Meta(ge=200)] = 30_000
    command_seconds: Positive = 120
    command_memory_mb: Annotated[int, Meta(ge=32, le=10**9)] = 4096
    depth: Annotated[int, Meta(ge=0, le=8)] = 2
    subagents: Annotated[int, Meta(ge=1, le=64)] = 6
    retries: Annotated[int, Meta(ge=0, le=100)] = 5  # Of one model call, after a passing error.
    scratch_mb: Positive = 10_240  # A session's home and /tmp in the sandbox, together.
    # How long a scheduled or detached run waits for an approval, if a channel is set.
    approval_hours: Annotated[float, Meta(gt=0, le=LONGEST_APPROVAL_HOURS)] = 12.0


class PrivacySettings(Struct, frozen=True):
    """`[privacy]`: the paths that are private, and the default model for private sessions."""

    paths: tuple[str, ...] = ()
    model: str | None = None
    # Names of ordinary files whose text is no secret, though a private file has it too.
    common: tuple[str, ...] = (
        "licen[cs]e",
        "licen[cs]e.*",
        "copying",
        "*.example",
        "*.sample",
        "*.template",
    )


class NetworkSettings(Struct, frozen=True):
    """`[network]`: the hosts that tools may reach."""

    allow: tuple[str, ...] = ()
    ask: bool = True
    search: str | None = None


class SandboxSettings(Struct, frozen=True):
    """`[sandbox]`: extra folders to mount in the sandbox, or to put on its PATH."""

    mounts: tuple[str, ...] = ()
    path: tuple[str, ...] = ()


class BrowserSettings(Struct, frozen=True):
    """`[browser]`: whether the agent has one, and which."""

    enabled: bool = True
    program: str | None = None


class DesktopSettings(Struct, frozen=True):
    """`[desktop]`: whether the agent has one of its own, and the apps that are fetched for it."""

    enabled: bool = True
    packages: tuple[Annotated[str, Meta(pattern=r"^[a-z0-9][a-z0-9+.-]*[a-z0-9+]\Z")], ...] = (
        "mousepad",
        "gnome-calculator",
    )


class UserDesktopSettings(Struct, frozen=True):
    """`[user_desktop]`: whether the agent may ask to use apps on the user's real desktop."""

    enabled: bool = False


class VoiceSettings(Struct, frozen=True):
    """`[voice]`: who hears and who speaks, and how a call behaves."""

    transcription: str | None = None  # LANE/ID. None is the local default, as for `synthesis`.
    synthesis: str | None = None
    voice: str | None = None
    language: str = "en"
    speed: float = 1.0
    wake_phrase: str = "Hey Byline"
    keep_audio: bool = False
    name: str = "Byline"
    appearance: str | None = None


class WyomingSettings(Struct, frozen=True):
    """`[wyoming]`: what `byline serve` offers to Home Assistant, with no authentication."""

    enabled: bool = False
    host: Annotated[str, Meta(min_length=1)] = "127.0.0.1"
    port: Annotated[int, Meta(gt=0, le=65535)] = 10700
    workspace: str | None = None  # Without one, the agent is not offered.
    model: str | None = None


class ConnectorSettings(Struct, frozen=True):
    """`[connectors]`: the MCP tools that may run without asking."""

    allow: tuple[str, ...] = ()


class ProxySettings(Struct, frozen=True):
    """`[proxy]`: its port, what it keeps and for how long, and its timings."""

    port: Annotated[int, Meta(gt=0, le=65535)] = 7468
    keep_days: Days = 30
    capture: bool = False
    count_tokens: bool = True
    receipt_days: Annotated[float, Meta(ge=1, le=36_500)] | None = None
    cooldown_seconds: Seconds = 30
    shutdown_seconds: Annotated[float, Meta(ge=0, le=86_400)] = 30
    traces: str | None = None


class Members(Struct, frozen=True):
    """The models that a route or a rule lists, and their weights."""

    models: tuple[str, ...] = ()
    weights: Shares = field(default_factory=dict)


class Rule(Members, frozen=True):
    """Other models for a route, when all the conditions that are set hold."""

    token: str | None = None
    purpose: Purpose | None = None
    needs: Literal["tools", "images"] | None = None
    above_tokens: Positive | None = None


class Route(Members, frozen=True):
    """`[routes.NAME]`: a name for several models, with fallbacks and rules."""

    rules: tuple[Rule, ...] = ()
    description: str | None = None  # Offers it to the agent, for subagents.


class Experiment(Struct, frozen=True):
    """`[experiments.NAME]`: models to compare on one route's conversations."""

    route: str
    arms: Shares = field(default_factory=dict)  # The first is what the others are set against.
    shadows: tuple[str, ...] = ()
    shadow_share: Annotated[float, Meta(gt=0, le=1)] = 1  # Of the conversations.


class Budget(Struct, frozen=True):
    """`[budget]` or `[budgets.TOKEN]`: limits on money, call rate and models."""

    day: Dollars | None = None
    month: Dollars | None = None
    per_minute: Positive | None = None
    models: tuple[str, ...] | None = None


class Settings(Struct, frozen=True, dict=True):
    """The whole of config.toml."""

    default: str | None = None
    lanes: dict[str, Lane] = field(default_factory=dict)
    models: dict[str, ModelSettings] = field(default_factory=dict)
    aliases: dict[str, str] = field(default_factory=dict)
    limits: Limits = Limits()
    proxy: ProxySettings = ProxySettings()
    routes: dict[str, Route] = field(default_factory=dict)
    experiments: dict[str, Experiment] = field(default_factory=dict)
    timeouts: Timeouts = Timeouts()
    budget: Budget = Budget()
    budgets: dict[str, Budget] = field(default_factory=dict)  # By a token's name.
    privacy: PrivacySettings = PrivacySettings()
    network: NetworkSettings = NetworkSettings()
    sandbox: SandboxSettings = SandboxSettings()
    browser: BrowserSettings = BrowserSettings()
    voice: VoiceSettings = VoiceSettings()
    wyoming: WyomingSettings = WyomingSettings()
    devices: DeviceSettings = DeviceSettings()
    desktop: DesktopSettings = DesktopSettings()
    user_desktop: UserDesktopSettings = UserDesktopSettings()
    connectors: ConnectorSettings = ConnectorSettings()
    shopping: ShoppingSettings | None = None
    mail: dict[str, MailAccount] = field(default_factory=dict)
    calendars: dict[str, CalendarSettings] = field(default_factory=dict)
    channels: dict[str, ChannelSettings] = field(default_factory=dict)
    skills: tuple[str, ...] = ()  # More folders that hold them.
    timezone: str | None = None
    database: str | None = None  # Always None once it is loaded: see `Home.store`.
    temporal: Temporal | None = None
    mode: Mode = "auto"  # Of new sessions.

    @cached_property
    def version(self) -> str:
        """The same for the same settings, however the file spells them."""
        return hashlib.sha256(msgspec.json.encode(self, order="sorted")).hexdigest()[:12]

    @property
    def named_tokens(self) -> set[str]:
        """Those that a budget or a rule is for."""
        rules = (rule for route in self.routes.values() for rule in route.rules)
        return {*self.budgets, *(rule.token for rule in rules if rule.token)}

    def experiment_on(self, route: str) -> tuple[str, Experiment] | None:
        return next((it for it in self.experiments.items() if it[1].route == route), None)

    @cached_property
    def memo(self) -> dict[object, Any]:
        """For what is worked out from these settings on every call."""
        return {}

    @cached_property
    def all_lanes(self) -> dict[str, Lane]:
        """The user's lanes, and one for each kind that needs no settings."""
        ready_made = {name: Lane(name) for name, kind in catalog.kinds().items() if kind.base_url}
        return {"local": Lane("local", first_party=True)} | ready_made | self.lanes
