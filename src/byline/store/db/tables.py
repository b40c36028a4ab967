"""The schema as it is now. A change here needs a migration and a new `REVISION`."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    false,
    text,
)

REVISION = "0013"

metadata = MetaData()

_REFUSED = text("status = 'refused'")
# SQLite uses a partial index only for a query that has its very condition, with no parameters.
AMISS = text("(status != 'ok' OR verdict = 'mismatch')")


def _sparse(name: str, *columns: str) -> Index:
    """Of only the rows that have the first column. `postgres` copies each `sqlite_where`."""
    present = text(f"{columns[0]} IS NOT NULL")
    return Index(name, *columns, sqlite_where=present)


writers = Table(
    "writers",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("process", Text, nullable=False, unique=True),
    Column("length", BigInteger, nullable=False),
    Column("head", Text, nullable=False),
    Column("retired", Boolean, nullable=False),
    # Set once old rows have been removed: how many, and the hash of the last of them.
    Column("pruned", BigInteger),
    Column("anchor", Text),
)

ledger = Table(
    "ledger",
    metadata,
    Column("writer", Integer, ForeignKey("writers.id"), primary_key=True),
    Column("seq", BigInteger, primary_key=True),
    Column("receipt", Text, nullable=False),
    Column("entry", Text, nullable=False),
    Column("time", Text, nullable=False),
    # Set when `entry` is "opened":
    Column("session", Text),
    Column("parent_session", Text),
    Column("requested", Text),
    Column("lane", Text),
    Column("model", Text),
    Column("reason", Text),
    # Set in both, since a reply can be changed too:
    Column("changes", Text),
    # Set when it is "closed":
    Column("status", Text),
    Column("reported", Text),
    Column("input", BigInteger),
    Column("cache_read", BigInteger),
    Column("cache_write", BigInteger),
    Column("output", BigInteger),
    Column("cost", Double),
    Column("first_token_ms", BigInteger),
    Column("duration_ms", BigInteger),
    Column("error_kind", Text),
    Column("error", Text),
    Column("hash", Text, nullable=False),
    Column("token", Text),  # Set when it is "opened", for an outside client.
    Column("policy", Text),  # These two are set when it is "opened".
    Column("rule", Integer),
    # Set when it is "closed", for a whole reply:
    Column("verdict", Text),
    Column("family", Text),
    Column("host", Text),
    Column("evidence", Text),
    Column("purpose", Text),  # These two are set when it is "opened".
    Column("position", BigInteger),
    # Set when it is "opened":
    Column("copies", Text),
    Column("experiment", Text),
    Column("arm", Text),
    Column("conversation", Text),
    # Set when it is "closed":
    Column("tool_calls", BigInteger),
    Column("invalid_tool_calls", BigInteger),
    _sparse("ledger_copies", "copies"),
    _sparse("ledger_trial", "experiment", "conversation"),
    Index("ledger_receipt", "receipt", "entry", unique=True),
    Index("ledger_session_time", "session", "time"),
    _sparse("ledger_parent", "parent_session"),
    Index("ledger_time", "time"),
    _sparse("ledger_model", "model", "time"),
    Index("ledger_refused", "receipt", sqlite_where=_REFUSED),
    Index("ledger_amiss", "receipt", sqlite_where=AMISS),
)

sessions = Table(
    "sessions",
    metadata,
    Column("id", Text, primary_key=True),
    Column("workspace", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("created", Text, nullable=False),
    Column("updated", Text, nullable=False),
    Column("length", BigInteger, nullable=False),
    Column("holder", Text),
    Column("parent", Text),
    Column("private", Boolean, nullable=False, server_default=false()),
    Column("sandbox", Text, nullable=False, server_default="auto"),
    Column("schedule", Text),  # The one that began it.
    # Set while a turn has begun and not ended, and so after a crash, to its BYLINE_DISABLE.
    Column("active", Text),
    Column("rollout", Text),  # The group of attempts at one task that it belongs to.
    Index("sessions_parent", "parent"),
)

inbox = Table(
    "inbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("session", Text, ForeignKey("sessions.id"), nullable=False),
    Column("entry", Text, nullable=False),
)

marks = Table(
    "marks",
    metadata,
    Column("path", LargeBinary, primary_key=True),  # A file's name need not be UTF-8.
    Column("cause", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("inode", Text),
    Column("born", Text),
    Column("above", Text, nullable=False),
)

grants = Table(
    "grants",
    metadata,
    Column("kind", Text, primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("session", Text, primary_key=True),  # Empty for all of them.
    Column("time", Text, nullable=False),
)

visits = Table(
    "visits",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("host", Text, nullable=False),
    Column("port", Integer, nullable=False),
    Column("address", Text),
    Column("allowed", Boolean, nullable=False),
    Column("reason", Text, nullable=False),
)

schedules = Table(
    "schedules",
    metadata,
    Column("id", Text, primary_key=True),
    Column("task", Text, nullable=False),
    Column("workspace", Text, nullable=False),
    Column("model", Text),
    Column("private", Boolean, nullable=False),
    Column("cron", Text),
    Column("zone", Text, nullable=False),
    Column("next", Text),
    Column("made_by", Text),
    Column("last_session", Text),
    Column("quiet", Boolean, nullable=False, server_default=false()),
    Column("probe", Boolean, nullable=False, server_default=false()),
)

# What `byline probe` found. `result` is a `Probe` as JSON.
probes = Table(
    "probes",
    metadata,
    Column("id", Text, primary_key=True),
    Column("time", Text, nullable=False),
    Column("model", Text, nullable=False),
    Column("schedule", Text),
    Column("outcome", Text, nullable=False),
    Column("result", Text, nullable=False),
)

transcript = Table(
    "transcript",
    metadata,
    Column("session", Text, ForeignKey("sessions.id"), primary_key=True),
    Column("position", BigInteger, primary_key=True),
    Column("time", Text, nullable=False),
    Column("entry", Text, nullable=False),
    Column("receipt", Text),
)

tokens = Table(
    "tokens",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("name", Text, nullable=False),
    Column("first_party", Boolean, nullable=False),
    Column("created", Text, nullable=False),
    Column("revoked", Text),
    Column("agent", Boolean, nullable=False, server_default=false()),
)

custody = Table(
    "custody",
    metadata,
    Column("handle", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("place", Text, nullable=False),
    Column("gist", Text),
    Column("time", Text, nullable=False),
    Column("kept", Text, nullable=False),
    Index("custody_place", "place"),
    Index("custody_gist", "gist"),
    Index("custody_time", "time"),
)

seals = Table(
    "seals",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("issuer", Text, primary_key=True),
)

captures = Table(
    "captures",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("time", Text, nullable=False),
    Column("request", Text, nullable=False),
    Column("reply", Text),
    Index("captures_time", "time"),
)

policies = Table(
    "policies",
    metadata,
    Column("version", Text, primary_key=True),
    Column("time", Text, nullable=False),
    Column("settings", Text, nullable=False),
)

switches = Table(
    "switches",
    metadata,
    Column("target", Text, primary_key=True),
    Column("reason", Text, nullable=False),
)

switch_log = Table(
    "switch_log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("target", Text, nullable=False),
    Column("reason", Text, nullable=False),
)

cooldowns = Table(
    "cooldowns",
    metadata,
    Column("target", Text, primary_key=True),
    Column("until", Double, nullable=False),
    Column("cause", Text, nullable=False),
    Column("asked", Boolean, nullable=False),
)

spending = Table(
    "spending",
    metadata,
    Column("day", Text, primary_key=True),
    Column("token", Text, primary_key=True),
    Column("model", Text, primary_key=True),
    Column("calls", BigInteger, nullable=False),
    Column("input", BigInteger, nullable=False),
    Column("cache_read", BigInteger, nullable=False),
    Column("cache_write", BigInteger, nullable=False),
    Column("output", BigInteger, nullable=False),
    Column("cost", Double, nullable=False),
    Column("unpriced", BigInteger, nullable=False),
    Column("guessed", Double, nullable=False),
    # Proxies that write at the same moment add to different rows. A total is the sum of them all.
    Column("shard", Integer, primary_key=True, server_default=text("0")),
    Index("spending_token", "token", "day"),
)

holds = Table(
    "holds",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("token", Text, nullable=False),
    Column("amount", Double, nullable=False),
)

admissions = Table(
    "admissions",
    metadata,
    Column("token", Text, nullable=False),
    Column("time", Double, nullable=False),
    Index("admissions_time", "time"),
    Index("admissions_token", "token", "time"),
)

feedback = Table(
    "feedback",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("rival", Text, primary_key=True),  # The one that it was preferred to, or empty.
    Column("kind", Text, nullable=False),
    Column("value", Double, nullable=False),
    Column("time", Text, nullable=False),
    Index("feedback_rival", "rival"),
)

alternatives = Table(
    "alternatives",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("reply", Text, nullable=False),
)

consents = Table(
    "consents",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("time", Text, primary_key=True),
    Column("granted", Boolean, nullable=False),
)

pointers = Table(
    "pointers",
    metadata,
    Column("subject", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("version", Text),
    Column("since", Text, nullable=False),
)

turns = Table(
    "turns",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("time", Text, nullable=False),
    Column("subjects", Text, nullable=False),  # Those whose consent it depends on.
    Column("gist", Text, nullable=False),  # A digest of the reply.
    Column("place", Text, nullable=False),  # Of the conversation, up to and with the reply.
    Column("parent", Text),  # The turn that it goes on from.
    Column("heir", Text),  # The latest turn that goes on from it under the same prompt.
    Column("prompt", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index("turns_gist", "gist", "time"),
    Index("turns_place", "place", "time"),
)

prompts = Table(
    "prompts",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

echoes = Table(
    "echoes",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("receipt", Text, nullable=False),
    Index("echoes_receipt", "receipt"),
)

samples = Table(
    "samples",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("body", Text, nullable=False),
)

mail = Table(
    "mail",
    metadata,
    Column("id", BigInteger().with_variant(Integer, "sqlite"), primary_key=True),
    Column("session", Text, nullable=False),
    Column("topic", Text, nullable=False),
    Column("body", Text, nullable=False),
    Index("mail_session", "session"),
)

# The images and documents of a transcript, which refers to them by their SHA-256.
blobs = Table(
    "blobs",
    metadata,
    Column("session", Text, ForeignKey("sessions.id"), primary_key=True),
    Column("digest", Text, primary_key=True),
    Column("data", LargeBinary, nullable=False),
)

# Where any process can list a question, and leave an answer for the one that holds its session.
approvals = Table(
    "approvals",
    metadata,
    Column("id", Text, primary_key=True),
    Column("root", Text, nullable=False),  # The session that asks, or its first ancestor.
    Column("process", Text),  # Set if a running command asks, since the question dies with it.
    Column("request", Text, nullable=False),
    Column("decision", Text),
    Index("approvals_root", "root"),
)

# Digests of the text of private files, by which the proxy knows it in a request.
private_texts = Table(
    "private_texts",
    metadata,
    Column("path", LargeBinary, primary_key=True),
    Column("stamp", Text, nullable=False),  # It differs once the file has changed.
    Column("identity", Text, nullable=False),
    Column("chosen", Boolean, nullable=False),  # By the user, and not by a session's writing it.
    Column("version", BigInteger, nullable=False),  # Random, and new with each change.
    Column("needed", BigInteger, nullable=False),
    Column("digests", LargeBinary, nullable=False),
    Index("private_texts_version", "version"),
)

# These three are an index of transcripts for `byline seen`, which can be made again from them.
indexed_sessions = Table(
    "indexed_sessions",
    metadata,
    Column("session", Text, primary_key=True),
    Column("length", BigInteger, nullable=False),
    Column("outline", Text, nullable=False),  # Where its prompts and summaries stand.
    Column("quotations", Text),
)

indexed_sources = Table(
    "indexed_sources",
    metadata,
    Column("session", Text, primary_key=True),
    Column("key", Text, primary_key=True),  # Entries with the same source share a row.
    Column("kind", Text, nullable=False),
    Column("path", Text, nullable=False),
    Column("identity", Text),
    Column("barred", Text),
    Column("level", Text, nullable=False),
    Column("how", Text, nullable=False),
    Column("form", Text, nullable=False),
    Column("first_at", BigInteger, nullable=False),
    Column("last_at", BigInteger, nullable=False),
    Index("indexed_sources_path", "path"),
    _sparse("indexed_sources_identity", "identity"),
)

indexed_texts = Table(
    "indexed_texts",
    metadata,
    Column("session", Text, primary_key=True),
    Column("start", BigInteger, primary_key=True),
    Column("entries", Text, nullable=False),  # Whose the digests are.
    Column("digests", LargeBinary, nullable=False),
)

# These three are the index for search and `recall`, which can be made again from transcripts.
search_sessions = Table(
    "search_sessions",
    metadata,
    Column("session", Text, primary_key=True),
    Column("length", BigInteger, nullable=False),
)

search_segments = Table(
    "search_segments",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("runs", Text, nullable=False),
    Column("messages", LargeBinary, nullable=False),
)

search_words = Table(
    "search_words",
    metadata,
    Column("bucket", Integer, primary_key=True),
    Column("segment", Integer, primary_key=True),
    Column("words", LargeBinary, nullable=False),
    Index("search_words_segment", "segment"),
)

# The API's retry keys. One with no reply is being served by `process`, or else was cut short.
idempotency_keys = Table(
    "idempotency_keys",
    metadata,
    Column("key", Text, primary_key=True),
    Column("fingerprint", Text, nullable=False),  # A digest of the request.
    Column("created", Text, nullable=False),
    Column("process", Text),
    Column("session", Text),  # The row is deleted with it.
    Column("reply", Text),
    Index("idempotency_keys_created", "created"),
)

account_log = Table(
    "account_log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("account", Text, nullable=False),
    Column("action", Text, nullable=False),
    Column("sent", Text, nullable=False),
    Index("account_log_account", "kind", "account"),
)

# An order outlives its session, as a receipt does: the caps count it.
orders = Table(
    "orders",
    metadata,
    Column("id", Text, primary_key=True),
    Column("created", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("store", Text, nullable=False),
    Column("checkout", Text, nullable=False),
    Column("state", Text, nullable=False),
    Column("currency", Text, nullable=False),
    Column("amount", BigInteger, nullable=False),
    Column("record", Text, nullable=False),
)

# The user's inbox. Readers keep their place by id, so none is used again.
notifications = Table(
    "notifications",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("time", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("session", Text, nullable=False),
    Column("position", BigInteger, nullable=False),
    Column("approval", Text),
    Column("origin", Text),
    Column("private", Boolean, nullable=False),
    Column("title", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("read", Text),
    Index("notifications_session", "session"),
    sqlite_autoincrement=True,
)

# Where each channel stands. Its settings and secrets are elsewhere.
channels = Table(
    "channels",
    metadata,
    Column("name", Text, primary_key=True),
    Column("service", Text, nullable=False),
    Column("holder", Text),
    Column("notified", BigInteger),
    Column("bot", Text),
    Column("bot_name", Text),
    Column("pairing_link", Text),
    Column("cursor", Text),
    Column("person", Text),
    Column("person_name", Text),
    Column("chat", Text),
    Column("session", Text),
    Column("code", Text),
    Column("code_expires", Text),
    Column("code_tries", Integer),
    Column("listening", Boolean),
    Column("receive_problem", Text),
    Column("send_problem", Text),
    Column("delivered", Text),
)

# What the paired person sent. Once it is handled, `message` is cleared.
channel_inbox = Table(
    "channel_inbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("message", Text),
    Column("handled", Text),
    Column("session", Text),
    Index("channel_inbox_key", "channel", "key", unique=True),
    Index("channel_inbox_handled", "channel", "handled"),
    Index("channel_inbox_session", "session"),
    sqlite_autoincrement=True,
)

# What waits to be sent, and the record of what was.
channel_outbox = Table(
    "channel_outbox",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("channel", Text, nullable=False),
    Column("service", Text, nullable=False),
    Column("chat", Text, nullable=False),
    Column("key", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("kind", Text, nullable=False),
    Column("title", Text, nullable=False),
    Column("text", Text, nullable=False),
    Column("session", Text),
    Column("position", BigInteger),
    Column("notification", BigInteger),
    Column("approval", Text),
    Column("answers", Text),
    Column("reply_to", Text),
    Column("path", Text),
    Column("digest", Text),
    Column("data", LargeBinary),
    Column("state", Text, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("due", Text),
    Column("tried", Text),
    Column("message", Text),
    Column("problem", Text),
    Index("channel_outbox_state", "channel", "state"),
    Index("channel_outbox_session", "session"),
    sqlite_autoincrement=True,
)

# A reply's reported token counts beside its length under each tokenizer. It holds no text.
measurements = Table(
    "measurements",
    metadata,
    Column("receipt", Text, primary_key=True),
    Column("model", Text, nullable=False),
    Column("time", Text, nullable=False),
    Column("numbers", Text, nullable=False),
    Index("measurements_model", "model", "time"),
)

# What the user has been told about a lane's model, so that they are told once.
lane_alerts = Table(
    "lane_alerts",
    metadata,
    Column("model", Text, primary_key=True),
    Column("key", Text, primary_key=True),
    Column("time", Text, nullable=False),
)
