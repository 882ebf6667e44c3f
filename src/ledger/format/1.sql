-- Every `body` is JSON. A run is its header, its plan and its events; the rest is derived from those, for queries.

CREATE TABLE plans (digest TEXT PRIMARY KEY, body TEXT NOT NULL) STRICT;

CREATE TABLE runs (
    key       INTEGER PRIMARY KEY AUTOINCREMENT,
    id        TEXT NOT NULL UNIQUE,
    lineage   TEXT NOT NULL,
    source    TEXT,
    -- The number of its last event.
    seq       INTEGER NOT NULL,
    summary   TEXT NOT NULL,
    finished  INTEGER NOT NULL,
    -- It needs a person, or is running and so may have been interrupted.
    open      INTEGER NOT NULL,
    dismissed INTEGER NOT NULL DEFAULT 0,
    -- Only its mutations are left, for the effect guard of its lineage.
    deleted   INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE INDEX runs_by_lineage ON runs (lineage);
CREATE INDEX runs_by_source ON runs (source) WHERE source IS NOT NULL;
CREATE INDEX open_runs ON runs (key) WHERE open AND NOT dismissed AND NOT deleted;

CREATE TABLE headers (
    run  INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    plan TEXT NOT NULL REFERENCES plans,
    body TEXT NOT NULL
) STRICT;
CREATE INDEX headers_by_plan ON headers (plan);

CREATE TABLE events (
    run  INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq  INTEGER NOT NULL,
    -- Milliseconds since the Unix epoch.
    at   INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (run, seq)
) STRICT, WITHOUT ROWID;

CREATE TABLE episodes (
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    seq       INTEGER NOT NULL,
    signature TEXT NOT NULL,
    digest    TEXT NOT NULL,
    body      TEXT NOT NULL,
    UNIQUE (run, seq)
) STRICT;
CREATE INDEX episodes_by_signature ON episodes (signature);
