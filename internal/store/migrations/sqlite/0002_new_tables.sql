-- The rows that are too many for one transaction are moved by Go code, between this migration and the next.

-- +goose Up

-- The spellings that the definitions use. The catalog rewrites them when it finds a lower number than its own.
ALTER TABLE catalog ADD COLUMN spelling INTEGER NOT NULL DEFAULT 1;

-- Who saved a version, and what a definition keeps beside its text. Both are JSON.
ALTER TABLE definitions ADD COLUMN saved BLOB;
ALTER TABLE definitions ADD COLUMN carried BLOB;

-- Part of its records' position ids, so that no other installation's are the same.
ALTER TABLE log_segments ADD COLUMN origin TEXT NOT NULL DEFAULT '';

-- A hash of what failures with one cause have in common. groupFailures fills it in for those that are stored already.
ALTER TABLE failures ADD COLUMN cause INTEGER;

ALTER TABLE alarms ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE alarms ADD COLUMN since INTEGER;

-- Large values that several rows refer to, such as an event that many rules matched.
CREATE TABLE payloads (
    key          BLOB PRIMARY KEY,
    runs         INTEGER NOT NULL, -- how many references runs hold
    needed_until INTEGER NOT NULL  -- by rows other than runs
) WITHOUT ROWID;
CREATE INDEX payloads_unused ON payloads (needed_until) WHERE runs = 0;
-- Apart from the counts, which change.
CREATE TABLE payload_data (key BLOB PRIMARY KEY, data BLOB NOT NULL);

-- Where a topic ended when its rules were changed, for as long as earlier records are undecided.
CREATE TABLE cutovers (
    topic          TEXT NOT NULL,
    first_revision INTEGER NOT NULL,
    last_revision  INTEGER NOT NULL,
    time           INTEGER NOT NULL,
    mark           BLOB NOT NULL,
    PRIMARY KEY (last_revision, topic)
);

-- The state of each key of a rule's gate.
CREATE TABLE gates (
    owner       TEXT NOT NULL,
    rule        TEXT NOT NULL,
    key         BLOB NOT NULL,
    topic       TEXT NOT NULL,
    due_at      INTEGER NOT NULL,
    held        BLOB, -- the event of a key that holds only one; a key that may hold more has them in held_events
    kind        TEXT NOT NULL DEFAULT 'window',
    memo        BLOB, -- only the gate itself reads it
    latest_at   INTEGER, -- when the latest event that it has met arrived
    latest_sent INTEGER NOT NULL DEFAULT 0, -- and when that was sent
    held_count  INTEGER NOT NULL DEFAULT 0,
    oldest_at   INTEGER,
    lane        TEXT NOT NULL DEFAULT '', -- of a backfill, which keeps its own time
    label       BLOB, -- the key as people read it; it is in no index, so that a new key costs no further write
    PRIMARY KEY (owner, rule, key)
);
CREATE INDEX gates_holding ON gates (owner, rule, lane, due_at) WHERE held_count > 0;
CREATE INDEX gates_empty ON gates (due_at, topic) WHERE held_count = 0 AND lane = '';
CREATE INDEX gates_in_lanes ON gates (lane) WHERE lane <> '';

-- Windows become one kind of gate.
INSERT INTO gates (owner, rule, key, topic, due_at, held, memo, held_count)
SELECT owner, rule, key, topic, closes_at, held, CASE WHEN closed THEN x'01' END, CASE WHEN held IS NULL THEN 0 ELSE 1 END FROM windows;
DROP TABLE windows;

-- The events that gates hold, and with a key of one zero those in a rule's queue.
CREATE TABLE held_events (
    seq     INTEGER PRIMARY KEY AUTOINCREMENT,
    turn    INTEGER NOT NULL, -- these two order the events of a key
    sent    INTEGER NOT NULL,
    time    INTEGER NOT NULL,
    kept_at INTEGER NOT NULL,
    owner   TEXT NOT NULL,
    rule    TEXT NOT NULL,
    key     BLOB NOT NULL,
    part    TEXT NOT NULL,
    event   BLOB NOT NULL
);
CREATE INDEX held_by_key ON held_events (owner, rule, key, turn, sent, seq);

-- The rules that hold events, and when each next has work.
CREATE TABLE holdings (
    owner      TEXT NOT NULL,
    rule       TEXT NOT NULL,
    due_at     INTEGER NOT NULL,
    queued     INTEGER NOT NULL,
    dropped_to INTEGER NOT NULL, -- its held_events up to this one are dropped, but not yet audited so
    PRIMARY KEY (owner, rule)
);
CREATE INDEX holdings_due ON holdings (due_at);
INSERT INTO holdings SELECT owner, rule, min(due_at), 0, 0 FROM gates WHERE held_count > 0 GROUP BY owner, rule;

-- When an instance last said that it was there, and the gaps in that.
CREATE TABLE presence (seen_at INTEGER);
INSERT INTO presence VALUES (NULL);
CREATE TABLE outages (began_at INTEGER NOT NULL, ended_at INTEGER PRIMARY KEY);

-- How each Kafka topic looked when it was registered. Partitions that are not here are read from their start.
CREATE TABLE kafka_starts (
    cluster_id TEXT NOT NULL,
    group_id   TEXT NOT NULL,
    topic      TEXT NOT NULL,
    registered INTEGER NOT NULL,
    topic_id   TEXT NOT NULL,
    offsets    BLOB NOT NULL,
    PRIMARY KEY (cluster_id, group_id, topic, registered)
);

-- The offsets that a partition has used twice, so that the later records get position ids of their own.
CREATE TABLE kafka_truncations (
    label        TEXT NOT NULL,
    first_offset INTEGER NOT NULL,
    end_offset   INTEGER NOT NULL,
    PRIMARY KEY (label, first_offset, end_offset)
);

-- The steps that cannot go on until their key is resolved or their time has come.
CREATE TABLE parks (
    run      INTEGER NOT NULL,
    fork     INTEGER NOT NULL, -- a hash of the outermost fork that the step lies in, or 0
    item     INTEGER NOT NULL, -- the index in that fork
    step     BLOB NOT NULL,
    key      BLOB,
    since    INTEGER,
    deadline INTEGER,
    due_at   INTEGER,
    result   BLOB,
    message  BLOB, -- these tell which arrival the result is
    time     INTEGER,
    position INTEGER,
    name     TEXT NOT NULL DEFAULT '', -- these three show what it waits for, since its step and its key are only hashes
    reason   TEXT NOT NULL DEFAULT '',
    subject  BLOB,
    PRIMARY KEY (run, fork, item, step)
) WITHOUT ROWID;
-- Queries name run + 0 to get these, since statistics that are behind could make them read all of a run's parks instead.
CREATE INDEX parks_by_key ON parks (key, (run + 0)) WHERE key IS NOT NULL;
CREATE INDEX parks_due ON parks ((run + 0), due_at) WHERE due_at IS NOT NULL;

-- The runs that were waiting are woken once, and park anew with the deadlines that they had.
INSERT INTO parks (run, fork, item, step, deadline, due_at) SELECT run, 0, 0, step, deadline, 1 FROM waits;
UPDATE runs SET wake_at = 1 WHERE status = 'waiting' AND seq IN (SELECT run FROM waits);
DROP TABLE waits;

-- A run is split into what never changes, its state while it is unfinished, and how it ended.
-- splitRuns then moves the rows, a few at a time.
DROP INDEX runs_by_id;
DROP INDEX runs_by_owner;
DROP INDEX runs_by_workflow;
DROP INDEX runs_by_rule;
DROP INDEX runs_by_status;
DROP INDEX runs_queued;
DROP INDEX runs_running;
DROP INDEX runs_canceling;
DROP INDEX runs_asleep;
DROP INDEX runs_finished;

-- Runs and audit records share their numbers, since a run may stand for the record of its match.
CREATE TABLE numbers (last INTEGER NOT NULL);
INSERT INTO numbers SELECT COALESCE(max(seq), 0) FROM sqlite_sequence WHERE name IN ('runs', 'audit');

ALTER TABLE runs RENAME TO unsplit_runs;

CREATE TABLE runs (
    seq            INTEGER PRIMARY KEY,
    owner          TEXT NOT NULL,
    id             TEXT NOT NULL,
    workflow       TEXT NOT NULL,
    revision       INTEGER NOT NULL,
    pool           TEXT NOT NULL,
    rule           TEXT NOT NULL,
    created_at     INTEGER NOT NULL,
    remember_until INTEGER,
    match_key      BLOB, -- set if the run stands for its match in seen and in audit
    request        BLOB NOT NULL,
    params         BLOB NOT NULL,
    event          BLOB
);
CREATE UNIQUE INDEX runs_by_id ON runs (owner, id);
CREATE INDEX runs_by_owner ON runs (owner, seq);
CREATE INDEX runs_by_workflow ON runs (owner, workflow, seq);
-- Queries name seq + 0 to get this one. PostgreSQL would otherwise go through a workflow's runs, looking for the rule's.
CREATE INDEX runs_by_rule ON runs (owner, rule, workflow, (seq + 0)) WHERE rule <> '';

-- A limit is one key of a workflow's concurrency or throttle. The last three columns have the names of limits, or ''.
CREATE TABLE live_runs (
    seq           INTEGER PRIMARY KEY,
    epoch         INTEGER NOT NULL DEFAULT 0,
    retry_count   INTEGER NOT NULL DEFAULT 0,
    interruptions INTEGER NOT NULL DEFAULT 0,
    sequence      INTEGER NOT NULL DEFAULT 0,
    queued_at     INTEGER NOT NULL,
    started_at    INTEGER,
    wake_at       INTEGER,
    deadline      INTEGER,
    stripe        INTEGER NOT NULL DEFAULT 0,
    life          INTEGER NOT NULL DEFAULT 0,
    undo          INTEGER NOT NULL DEFAULT 0,
    ahead         BOOLEAN NOT NULL DEFAULT FALSE, -- its status is running, but it is only claimed, and has no slot yet
    canceling     BOOLEAN NOT NULL DEFAULT FALSE,
    poked         BOOLEAN NOT NULL DEFAULT FALSE,
    owner         TEXT NOT NULL,
    pool          TEXT NOT NULL,
    status        TEXT NOT NULL,
    holder        TEXT NOT NULL DEFAULT '', -- the instance that executes it while it is running
    record        BLOB,
    lane          TEXT NOT NULL DEFAULT '',
    throttle      TEXT NOT NULL DEFAULT '', -- until its start has been counted
    held_by       TEXT NOT NULL DEFAULT ''  -- one of those two, while its status is held
);
-- The condition keeps this index to queries that name an owner. While its statistics say that the queue
-- is empty, PostgreSQL would otherwise go through all of it to find each run of a list by its seq.
CREATE INDEX live_by_status ON live_runs (owner, status, seq) WHERE owner IS NOT NULL;
CREATE INDEX live_queued ON live_runs (pool, seq, queued_at) WHERE status = 'queued';
CREATE INDEX live_running ON live_runs (pool) WHERE status = 'running';
CREATE INDEX live_canceling ON live_runs (seq) WHERE canceling;
CREATE INDEX live_undoing ON live_runs (owner, seq) WHERE undo <> 0;
CREATE INDEX live_asleep ON live_runs (wake_at) WHERE wake_at IS NOT NULL;
CREATE INDEX live_held ON live_runs (held_by, seq) WHERE held_by <> '';
CREATE INDEX live_held_in_pool ON live_runs (pool) WHERE status = 'held';
CREATE INDEX live_past_lane ON live_runs (lane) WHERE lane <> '' AND held_by <> lane;
CREATE INDEX live_past_throttle ON live_runs (throttle) WHERE throttle <> '' AND held_by = '';

CREATE TABLE ended_runs (
    seq             INTEGER PRIMARY KEY,
    epoch           INTEGER NOT NULL,
    sequence        INTEGER NOT NULL,
    started_at      INTEGER,
    finished_at     INTEGER NOT NULL,
    retry_count     INTEGER NOT NULL,
    stripe          INTEGER NOT NULL DEFAULT 0,
    life            INTEGER NOT NULL DEFAULT 0,
    undo            INTEGER NOT NULL DEFAULT 0,
    owner           TEXT NOT NULL,
    status          TEXT NOT NULL,
    record          BLOB,
    failed_workflow TEXT, -- these two are set only if it has not succeeded, so they cost the usual run nothing
    failed_rule     TEXT
);
-- Lists go by seq, so runs are found by their end within each block of 4096 numbers. The oldest are pruned in the same way.
CREATE INDEX ended_by_block ON ended_runs ((seq / 4096), finished_at);
CREATE INDEX ended_by_status ON ended_runs (owner, status, seq) WHERE status <> 'succeeded';
CREATE INDEX ended_by_workflow ON ended_runs (owner, status, failed_workflow, seq) WHERE failed_workflow IS NOT NULL;
CREATE INDEX ended_by_rule ON ended_runs (owner, status, failed_rule, seq) WHERE failed_rule IS NOT NULL;

-- The runs that call nodes have started. A step has a further one only if the last was undone.
CREATE TABLE children (
    parent INTEGER NOT NULL,
    step   TEXT NOT NULL,
    child  INTEGER NOT NULL,
    try    TEXT NOT NULL, -- the node's attempt that last asked for it
    tied   BOOLEAN NOT NULL, -- it is canceled with its parent
    PRIMARY KEY (parent, step, child)
) WITHOUT ROWID;
-- The + 0 keeps a search for one step from going through all of its parent's children.
CREATE INDEX children_in_order ON children ((parent + 0), child);

-- What approval nodes have asked, once for each client that may see it. One is open only while a step is parked on its key, too.
CREATE TABLE approvals (
    id         TEXT NOT NULL,
    reader     TEXT NOT NULL,
    seq        INTEGER NOT NULL,
    run        INTEGER NOT NULL,
    key        BLOB NOT NULL,
    may_answer BOOLEAN NOT NULL,
    open       BOOLEAN NOT NULL,
    detail     BLOB NOT NULL,
    PRIMARY KEY (id, reader)
);
CREATE INDEX approvals_open ON approvals (reader, seq) WHERE open;
CREATE INDEX approvals_by_run ON approvals (run);

-- How the calls through each connection are spaced.
CREATE TABLE paces (
    owner        TEXT NOT NULL,
    connection   TEXT NOT NULL,
    spacing      INTEGER NOT NULL, -- in nanoseconds
    issued       INTEGER NOT NULL,
    booked       INTEGER NOT NULL,
    steady_after INTEGER NOT NULL,
    next_at      INTEGER,
    paused_until INTEGER,
    PRIMARY KEY (owner, connection)
) STRICT, WITHOUT ROWID;

-- The recent starts of each throttle. A row has those of one transaction, and total counts them with all before.
CREATE TABLE starts (
    throttle   TEXT NOT NULL,
    time       INTEGER NOT NULL,
    total      INTEGER NOT NULL,
    count      INTEGER NOT NULL,
    expires_at INTEGER NOT NULL,
    PRIMARY KEY (throttle, time, total)
) STRICT, WITHOUT ROWID;
CREATE INDEX starts_by_expiry ON starts (expires_at);

-- When a limit may have room although no run has ended. A name that ends in a slash stands for all limits of a workflow.
CREATE TABLE reviews (
    due_at INTEGER NOT NULL,
    name   TEXT NOT NULL,
    PRIMARY KEY (due_at, name)
) STRICT, WITHOUT ROWID;

-- Bulk work, such as a backfill.
CREATE TABLE operations (
    seq         INTEGER PRIMARY KEY,
    owner       TEXT NOT NULL,
    status      TEXT NOT NULL,
    epoch       INTEGER NOT NULL, -- rises each time that a job takes it up
    created_at  INTEGER NOT NULL,
    finished_at INTEGER,
    reason      BLOB,
    task        BLOB NOT NULL,
    progress    BLOB NOT NULL,
    request_key BLOB -- a hash of the Idempotency-Key of the request that began it
) STRICT;
CREATE INDEX operations_by_owner ON operations (owner, seq);
CREATE INDEX operations_by_end ON operations (finished_at);
CREATE UNIQUE INDEX operations_by_request ON operations (request_key) WHERE request_key IS NOT NULL;

-- The runs or failures that an operation has selected and not yet acted on. A row packs several hundred.
CREATE TABLE worklists (
    operation INTEGER NOT NULL,
    kind      TEXT NOT NULL,
    pool      TEXT NOT NULL,
    last      INTEGER NOT NULL, -- the seq of its newest item
    owner     TEXT NOT NULL,
    items     BLOB NOT NULL,
    PRIMARY KEY (operation, kind, pool, last)
) STRICT;

-- When each token was last used. The tokens themselves are definitions.
CREATE TABLE token_uses (
    owner   TEXT NOT NULL,
    name    TEXT NOT NULL,
    digest  BLOB NOT NULL, -- tells the token from an earlier one of its name
    used_at INTEGER NOT NULL,
    PRIMARY KEY (owner, name)
) STRICT;

-- The people who have signed in through the organization's provider.
CREATE TABLE sign_ins (
    digest     BLOB PRIMARY KEY,
    expires_at INTEGER NOT NULL,
    person     BLOB NOT NULL
) STRICT;
CREATE INDEX sign_ins_by_end ON sign_ins (expires_at);
