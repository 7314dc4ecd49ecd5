"""The tables. On SQLite each group is a file: the milter is denied the ledger and the record, and the model and the
record can be thrown away.
"""

from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    text,
)
from sqlalchemy.types import TypeEngine

SCHEMA_VERSION = 2  # the last revision in migrations/versions

_ID = BigInteger().with_variant(Integer, "sqlite")  # only INTEGER becomes SQLite's row id


def _key(name: str, kind: TypeEngine[Any] | type[TypeEngine[Any]] = _ID) -> Column[Any]:
    return Column(name, kind, primary_key=True, autoincrement=False)


def _required(name: str, kind: TypeEngine[Any] | type[TypeEngine[Any]], index: bool = False) -> Column[Any]:
    return Column(name, kind, nullable=False, index=index)


versions = Table("hamwise_schema", MetaData(), _key("name", Text), _required("version", Integer))

LEDGER = MetaData()

ledger_head = Table(
    "ledger_head",
    LEDGER,
    _key("id"),
    _required("secret", Text),  # signs X-Hamwise, and tells this ledger from any other
    _required("last_lesson", _ID),
    _required("edits", _ID),  # counts changes that only a rebuild brings into the model exactly
)

lessons = Table(
    "lessons",
    LEDGER,
    _key("id"),
    _required("identity", LargeBinary, index=True),
    _required("user", Text, index=True),
    _required("label", Text),
    _required("category", Text),
    _required("cause", Text),
    _required("time", BigInteger),
    _required("sender", Text),
    _required("subject", Text),
    Column("arrival_score", Double),
    Column("exposure", Double, nullable=False, key="sampling_weight"),
    _required("batch", _ID),
    Column("shared", Boolean, nullable=False, key="trains_model"),
    Column("score_before", Double),
    Column("score_after", Double),
)

# Apart from the lessons, which are scanned far more often than these are read.
excerpts = Table("excerpts", LEDGER, _key("lesson"), _required("packed", LargeBinary))

skips = Table(
    "skips",
    LEDGER,
    Column("id", _ID, primary_key=True),
    _required("time", BigInteger),
    _required("identity", LargeBinary),
    _required("user", Text),
    _required("sender", Text),
    _required("subject", Text),
    _required("reason", Text),
    Column("arrival_score", Double),
)

# Where the learner last saw each copy of a message.
locations = Table(
    "sightings",
    LEDGER,
    _key("key"),  # a hash of the user, the message and its delivery
    _required("in_junk", Boolean),
    _required("taught", Text),
    _required("time", BigInteger),
)

folders = Table(
    "folders",
    LEDGER,
    _key("mailbox"),  # both are hashes
    _key("folder"),
    _required("version", Text),
    _required("due", Double),
    _required("time", BigInteger),
    _required("listing", LargeBinary),
)

# Keys, addresses and domains are keyed hashes: see policy/correspondents.py.
correspondents = Table(
    "correspondents",
    LEDGER,
    _key("key"),  # of the user, and the address or the thread
    _key("address"),
    _required("domain", BigInteger),
    _required("user", Text),
    _required("is_thread", Boolean),
    _required("time", BigInteger),  # when the user last wrote
    _required("number", BigInteger, index=True),  # in order of addition
)

MODEL = MetaData()

model_head = Table(
    "model_head",
    MODEL,
    _key("id"),
    _required("generation", Text),  # changes whenever all pages are written afresh
    _required("revision", _ID),
    _required("base_bytes", BigInteger),
    _required("added_bytes", BigInteger),
    _required("summary", LargeBinary),
)

# Rows of the token table, packed many to a page. A later revision's row replaces an earlier one's.
token_pages = Table(
    "token_pages",
    MODEL,
    _key("revision"),
    _key("number"),
    _required("name", Text),
    _required("checksum", Text),
    _required("keys", LargeBinary),
    _required("rows", LargeBinary),
)

learners = Table("learners", MODEL, _key("host", Text), _required("report", LargeBinary))  # their heartbeats

LISTS = MetaData()

list_entries = Table(
    "list_entries",
    LISTS,
    _key("user", Text),
    _key("kind", Text),
    _key("value", Text),
    _required("side", Text),
    _required("clients", Text),
    sqlite_with_rowid=False,
)

# What the milter loads in place of the entries.
list_index = Table(
    "list_index",
    LISTS,
    _key("id"),
    _required("revision", Text),
    _required("held", LargeBinary),
    _required("bloom", LargeBinary),
)

RECORD = MetaData()

record_entries = Table(
    "record_entries",
    RECORD,
    _key("id"),  # the time of the verdict in nanoseconds, so a span of time is a range of ids
    _required("verdict", Text),
    _required("action", Text),
    Column("hold", Text),  # null unless it was held
    _required("subject", Text),  # case-folded, for searching
    _required("size", Integer),  # on disk, with its details and its terms
    Index("record_held", "id", sqlite_where=text("hold = 'held'"), postgresql_where=text("hold = 'held'")),
)

# Each whole entry. It is apart, as a search by subject or verdict reads through all of the table above.
record_details = Table("record_details", RECORD, _key("entry"), _required("packed", LargeBinary))

# The index of senders, recipients and queue ids. With the day first, new rows and old rows each lie together.
record_terms = Table("record_terms", RECORD, _key("day", Integer), _key("term"), _key("entry"), sqlite_with_rowid=False)

# What users taught with the mail afterwards.
record_feedback = Table(
    "record_feedback",
    RECORD,
    _key("entry"),
    _key("user", Text),
    _required("identity", LargeBinary, index=True),
    _required("label", Text),
    _required("cause", Text),
    _required("time", BigInteger),
    _required("mistake", Text),
)

# Mail that the admin has labelled, and that a learner has yet to fetch from a mailbox.
record_requests = Table("record_requests", RECORD, _key("entry"), _required("label", Text), _required("failure", Text))


def _counts(name: str, *keys: Column[Any]) -> Table:
    return Table(name, RECORD, *keys, _required("count", BigInteger), sqlite_with_rowid=False)


record_totals = _counts("record_totals", _key("hour", Integer), _key("name", Text))
record_spam_senders = _counts("record_spam_senders", _key("day", Integer), _key("sender", Text))
record_size = _counts("record_size", _key("id", Integer))  # one row: the sum of the entries' sizes

GROUPS = {"ledger": LEDGER, "model": MODEL, "lists": LISTS, "record": RECORD}
