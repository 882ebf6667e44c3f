CREATE TABLE ledger (
    id   TEXT NOT NULL,
    -- The number of its latest `once` effect.
    once INTEGER NOT NULL,
    -- What the digests of variables and of secret files are keyed with.
    key  BLOB NOT NULL
) STRICT;
INSERT INTO ledger VALUES (lower(hex(randomblob(16))), 0, randomblob(32));

-- What runs have noted of their workspaces. This is not derived from anything.
CREATE TABLE notes (
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    workspace TEXT NOT NULL,
    -- The digests of the pages of its files, as JSON.
    pages     TEXT NOT NULL,
    body      TEXT NOT NULL
) STRICT;
CREATE INDEX notes_by_run ON notes (run);
CREATE INDEX notes_by_workspace ON notes (workspace);
CREATE TABLE pages (digest TEXT NOT NULL UNIQUE, body BLOB NOT NULL) STRICT;

-- The rest is what the guard looks things up in. It is derived from runs, and `Writer::index` fills it in.

-- One row for each way that a workflow has been known. Several rows may be one workflow.
CREATE TABLE workflows (
    key       INTEGER PRIMARY KEY,
    name      TEXT NOT NULL,
    file      TEXT NOT NULL,
    file_name TEXT NOT NULL,
    workspace TEXT NOT NULL,
    -- The folder of the project that the ledger was in, which tells when that has moved.
    home      TEXT NOT NULL,
    -- The digest of its tasks' names and commands, by which a file that was only renamed is known.
    outline   BLOB NOT NULL,
    -- The row that took its place when its file had gone.
    successor INTEGER REFERENCES workflows,
    UNIQUE (name, file, workspace, home)
) STRICT;
CREATE INDEX workflows_by_file_name ON workflows (file_name);
CREATE INDEX workflows_by_outline ON workflows (outline);
CREATE INDEX workflows_by_successor ON workflows (successor) WHERE successor IS NOT NULL;

ALTER TABLE runs ADD workflow INTEGER REFERENCES workflows;
-- The digest of each input, as JSON.
ALTER TABLE runs ADD inputs TEXT NOT NULL DEFAULT '{}';
-- `open`, `passed` or `closed`.
ALTER TABLE runs ADD job TEXT NOT NULL DEFAULT 'open';
ALTER TABLE runs ADD again INTEGER NOT NULL DEFAULT 0;
CREATE INDEX runs_by_workflow ON runs (workflow);
CREATE INDEX runs_by_inputs ON runs (workflow, inputs);
CREATE INDEX unfinished_runs ON runs (workflow) WHERE NOT finished;

-- A console of format 1 that is still open would start runs that the guard knows nothing of.
CREATE TRIGGER runs_name_their_workflow BEFORE INSERT ON runs WHEN new.workflow IS NULL
BEGIN SELECT raise(ABORT, 'the ledger has been upgraded; start omatui again'); END;

-- Each task that a workflow has had, once for each of the terms that have told its jobs apart.
CREATE TABLE tasks (
    workflow  INTEGER NOT NULL REFERENCES workflows,
    name      TEXT NOT NULL,
    terms     TEXT NOT NULL,
    first_run INTEGER NOT NULL,
    -- The last run whose file had it as a `once` or undeclared task, and the last that waived its being gone.
    last_run  INTEGER,
    waived    INTEGER,
    PRIMARY KEY (workflow, name, terms)
) STRICT, WITHOUT ROWID;

CREATE TABLE mutations (
    run             INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    effect          INTEGER NOT NULL,
    workflow        INTEGER NOT NULL,
    task            TEXT NOT NULL,
    -- NULL if it is `task`.
    identity        TEXT,
    -- Of the task as its file knows it, or of the tool that holds its business key.
    name            TEXT NOT NULL,
    tool            TEXT,
    action          TEXT,
    safety          TEXT NOT NULL,
    standing        TEXT NOT NULL,
    under_way       INTEGER NOT NULL,
    call            BLOB NOT NULL,
    shape           BLOB,
    -- NULL unless it is a task's own work.
    job             BLOB,
    business_key    BLOB,
    idempotency_key TEXT NOT NULL,
    has_undo        INTEGER NOT NULL,
    has_probe       INTEGER NOT NULL,
    -- The effects that it undoes, as JSON, and the step that is undoing it or may have.
    undoes          TEXT,
    undo            TEXT,
    -- With a business key: the event that holds its answer.
    answer          INTEGER,
    -- Its job has succeeded, or was passed.
    released        INTEGER NOT NULL DEFAULT 0,
    -- Of each kind only a job's newest counts, so a lookup does not grow with history.
    kind            INTEGER AS (CASE WHEN job IS NULL THEN NULL
                                     WHEN standing = 'applied' THEN 0 + (safety = 'once')
                                     WHEN standing = 'unknown' THEN 2 + (safety = 'once')
                                     WHEN standing = 'failed' THEN 4 END),
    -- Forgetting it could repeat it.
    holds           INTEGER AS (safety = 'once' AND standing IN ('applied', 'unknown')
                                AND (business_key IS NOT NULL OR (job IS NOT NULL AND NOT released))),
    PRIMARY KEY (run, effect)
) STRICT, WITHOUT ROWID;
-- The name comes before the digest so that the rows of one commit lie on the same pages.
CREATE INDEX mutations_by_job ON mutations (workflow, name, job, kind) WHERE kind IS NOT NULL;
CREATE INDEX mutations_by_key ON mutations (business_key, workflow) WHERE business_key IS NOT NULL;
CREATE INDEX holding_by_name ON mutations (workflow, name) WHERE holds;
CREATE INDEX holding_by_job ON mutations (job) WHERE holds AND business_key IS NULL;

-- The slot of the schedule that the run's lineage is for.
ALTER TABLE runs ADD slot INTEGER;
CREATE INDEX runs_by_slot ON runs (workflow, slot) WHERE slot IS NOT NULL;

-- What runs are found by. These two are narrow, so that a search may read every row.
CREATE TABLE catalogue (
    run     INTEGER PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    name    TEXT NOT NULL,
    status  TEXT NOT NULL,
    created INTEGER NOT NULL
) STRICT;
CREATE TABLE words (
    run      INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    -- An input is `name=value`. The rest are the run's names, its errors and the notes on it.
    is_input INTEGER NOT NULL,
    -- In lower case.
    text     TEXT NOT NULL,
    PRIMARY KEY (run, is_input, text)
) STRICT, WITHOUT ROWID;

-- Who holds each lock, and who waits for it. A row may outlive what it stands for, so whoever reads one checks that.
CREATE TABLE claims (
    run       INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    -- The task's position, or -1 for the run's own lock.
    task      INTEGER NOT NULL,
    label     TEXT,
    name      TEXT NOT NULL,
    -- Its place in the order of arrival.
    ticket    INTEGER NOT NULL,
    -- `waiting`, `held` or `freed`. One that is freed stays only if its command may have left something running.
    standing  TEXT NOT NULL,
    -- The task's latest command.
    effect    INTEGER,
    on_worker INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (run, task)
) STRICT, WITHOUT ROWID;
CREATE INDEX claims_in_order ON claims (name, ticket);
CREATE INDEX claims_taken ON claims (name) WHERE standing != 'waiting';

-- What hooks must be told. This and the rest are not derived from anything.
CREATE TABLE alerts (
    id    TEXT NOT NULL UNIQUE,
    run   TEXT,
    -- NULL once it is delivered or dismissed.
    body  TEXT,
    tries INTEGER NOT NULL DEFAULT 0,
    -- When to try next, or NULL once only an operator will.
    due   INTEGER DEFAULT 0,
    error TEXT
) STRICT;
CREATE INDEX undelivered_alerts ON alerts (due) WHERE body IS NOT NULL;

-- What operators have written about a run, and who dismissed it.
CREATE TABLE run_notes (run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE, body TEXT NOT NULL) STRICT;
CREATE INDEX run_notes_by_run ON run_notes (run);

CREATE TABLE schedules (
    workflow INTEGER PRIMARY KEY REFERENCES workflows,
    -- As a scheduler last saw it.
    body     TEXT NOT NULL,
    -- Every slot up to this time has been decided about.
    through  INTEGER NOT NULL
) STRICT;

CREATE TABLE slots (
    workflow INTEGER NOT NULL REFERENCES workflows,
    slot     INTEGER NOT NULL,
    state    TEXT NOT NULL,
    -- Slots in a row that did not run share one row.
    last     INTEGER NOT NULL,
    count    INTEGER NOT NULL,
    run      TEXT,
    reason   TEXT,
    PRIMARY KEY (workflow, slot, state)
) STRICT, WITHOUT ROWID;
CREATE INDEX queued_slots ON slots (workflow, slot) WHERE state = 'queued';

CREATE TABLE long_term_memory (
    namespace  TEXT NOT NULL,
    key        TEXT NOT NULL,
    expires_at INTEGER,
    body       TEXT NOT NULL,
    PRIMARY KEY (namespace, key)
) STRICT;
