-- The rows that are too many for one transaction are moved by Go code, between this migration and the next.

-- +goose Up

-- The spellings that the definitions use. The catalog rewrites them when it finds a lower number than its own.
ALTER TABLE catalog ADD COLUMN spelling INTEGER NOT NULL DEFAULT 1;

-- Who saved a version, and what a definition keeps beside its text. Both are JSON.
ALTER TABLE definitions ADD COLUMN saved BYTEA;
ALTER TABLE definitions ADD COLUMN carried BYTEA;

-- Part of its records' position ids, so that no other installation's are the same.
ALTER TABLE log_segments ADD COLUMN origin TEXT NOT NULL DEFAULT '';

-- A hash of what failures with one cause have in common. groupFailures fills it in for those that are stored already.
ALTER TABLE failures ADD COLUMN cause BIGINT;

ALTER TABLE alarms ADD COLUMN reason TEXT NOT NULL DEFAULT '';
ALTER TABLE alarms ADD COLUMN since BIGINT;

-- Large values that several rows refer to, such as an event that many rules matched.
CREATE TABLE payloads (
    key          BYTEA PRIMARY KEY,
    runs         BIGINT NOT NULL, -- how many references runs hold
    needed_until BIGINT NOT NULL  -- by rows other than runs
);
CREATE INDEX payloads_unused ON payloads (needed_until) WHERE runs = 0;
-- Apart from the counts, which change.
CREATE TABLE payload_data (key BYTEA PRIMARY KEY, data BYTEA NOT NULL);

-- Where a topic ended when its rules were changed, for as long as earlier records are undecided.
CREATE TABLE cutovers (
    topic          TEXT NOT NULL,
    first_revision BIGINT NOT NULL,
    last_revision  BIGINT NOT NULL,
    time           BIGINT NOT NULL,
    mark           BYTEA NOT NULL,
    PRIMARY KEY (last_revision, topic)
);

-- The state of each key of a rule's gate.
CREATE TABLE gates (
    owner       TEXT NOT NULL,
    rule        TEXT NOT NULL,
    key         BYTEA NOT NULL,
    topic       TEXT NOT NULL,
    due_at      BIGINT NOT NULL,
    held        BYTEA, -- the event of a key that holds only one; a key that may hold more has them in held_events
    kind        TEXT NOT NULL DEFAULT 'window',
    memo        BYTEA, -- only the gate itself reads it
    latest_at   BIGINT, -- when the latest event that it has met arrived
    latest_sent BIGINT NOT NULL DEFAULT 0, -- and when that was sent
    held_count  INTEGER NOT NULL DEFAULT 0,
    oldest_at   BIGINT,
    lane        TEXT NOT NULL DEFAULT '', -- of a backfill, which keeps its own time
    label       BYTEA, -- the key as people read it; it is in no index, so that a new key costs no further write
    PRIMARY KEY (owner, rule, key)
);
CREATE INDEX gates_holding ON gates (owner, rule, lane, due_at) WHERE held_count > 0;
CREATE INDEX gates_empty ON gates (due_at, topic) WHERE held_count = 0 AND lane = '';
CREATE INDEX gates_in_lanes ON gates (lane) WHERE lane <> '';

-- Windows become one kind of gate.
INSERT INTO gates (owner, rule, key, topic, due_at, held, memo, held_count)
SELECT owner, rule, key, topic, closes_at, held, CASE WHEN closed THEN '\x01'::bytea END, CASE WHEN held IS NULL THEN 0 ELSE 1 END FROM windows;
DROP TABLE windows;

-- The events that gates hold, and with a key of one zero those in a rule's queue.
CREATE TABLE held_events (
    seq     BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    turn    BIGINT NOT NULL, -- these two order the events of a key
    sent    BIGINT NOT NULL,
    time    BIGINT NOT NULL,
    kept_at BIGINT NOT NULL,
    owner   TEXT COLLATE "C" NOT NULL,
    rule    TEXT COLLATE "C" NOT NULL,
    key     BYTEA NOT NULL,
    part    TEXT COLLATE "C" NOT NULL,
    event   BYTEA NOT NULL
);
CREATE INDEX held_by_key ON held_events (owner, rule, key, turn, sent, seq);

-- The rules that hold events, and when each next has work.
CREATE TABLE holdings (
    owner      TEXT NOT NULL,
    rule       TEXT NOT NULL,
    due_at     BIGINT NOT NULL,
    queued     BIGINT NOT NULL,
    dropped_to BIGINT NOT NULL, -- its held_events up to this one are dropped, but not yet audited so
    PRIMARY KEY (owner, rule)
);
CREATE INDEX holdings_due ON holdings (due_at);
INSERT INTO holdings SELECT owner, rule, min(due_at), 0, 0 FROM gates WHERE held_count > 0 GROUP BY owner, rule;

-- When an instance last said that it was there, and the gaps in that.
CREATE TABLE presence (seen_at BIGINT);
INSERT INTO presence VALUES (NULL);
CREATE TABLE outages (began_at BIGINT NOT NULL, ended_at BIGINT PRIMARY KEY);

-- The last commit of each connection. An instance that has lost the answer to a commit looks here.
CREATE TABLE receipts (
    connection TEXT PRIMARY KEY,
    number     BIGINT NOT NULL,
    closed_at  BIGINT CHECK (number = closed_at), -- the number that an inquiry found, which no late commit may raise
    written_at TIMESTAMPTZ NOT NULL
);

-- How each Kafka topic looked when it was registered. Partitions that are not here are read from their start.
CREATE TABLE kafka_starts (
    cluster_id TEXT NOT NULL,
    group_id   TEXT NOT NULL,
    topic      TEXT NOT NULL,
    registered BIGINT NOT NULL,
    topic_id   TEXT NOT NULL,
    offsets    BYTEA NOT NULL,
    PRIMARY KEY (cluster_id, group_id, topic, registered)
);

-- The offsets that a partition has used twice, so that the later records get position ids of their own.
CREATE TABLE kafka_truncations (
    label        TEXT NOT NULL,
    first_offset BIGINT NOT NULL,
    end_offset   BIGINT NOT NULL,
    PRIMARY KEY (label, first_offset, end_offset)
);

-- The steps that cannot go on until their key is resolved or their time has come.
CREATE TABLE parks (
    run      BIGINT NOT NULL,
    fork     BIGINT NOT NULL, -- a hash of the outermost fork that the step lies in, or 0
    item     BIGINT NOT NULL, -- the index in that fork
    step     BYTEA NOT NULL,
    key      BYTEA,
    since    BIGINT,
    deadline BIGINT,
    due_at   BIGINT,
    result   BYTEA,
    message  BYTEA, -- these tell which arrival the result is
    time     BIGINT,
    position BIGINT,
    name     TEXT NOT NULL DEFAULT '', -- these three show what it waits for, since its step and its key are only hashes
    reason   TEXT NOT NULL DEFAULT '',
    subject  BYTEA,
    PRIMARY KEY (run, fork, item, step)
);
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
CREATE SEQUENCE numbers;
SELECT setval('numbers', 1 + GREATEST(0, pg_sequence_last_value(pg_get_serial_sequence('runs', 'seq')), pg_sequence_last_value(pg_get_serial_sequence('audit', 'seq'))), false);
ALTER TABLE audit ALTER COLUMN seq DROP IDENTITY;

ALTER TABLE runs RENAME TO unsplit_runs;
ALTER INDEX runs_pkey RENAME TO unsplit_runs_pkey;

CREATE TABLE runs (
    seq            BIGINT PRIMARY KEY,
    owner          TEXT COLLATE "C" NOT NULL,
    id             TEXT COLLATE "C" NOT NULL,
    workflow       TEXT COLLATE "C" NOT NULL,
    revision       BIGINT NOT NULL,
    pool           TEXT COLLATE "C" NOT NULL,
    rule           TEXT COLLATE "C" NOT NULL,
    created_at     BIGINT NOT NULL,
    remember_until BIGINT,
    match_key      BYTEA, -- set if the run stands for its match in seen and in audit
    request        BYTEA NOT NULL,
    params         BYTEA NOT NULL,
    event          BYTEA
);
CREATE UNIQUE INDEX runs_by_id ON runs (owner, id);
CREATE INDEX runs_by_owner ON runs (owner, seq);
CREATE INDEX runs_by_workflow ON runs (owner, workflow, seq);
-- Queries name seq + 0 to get this one. PostgreSQL would otherwise go through a workflow's runs, looking for the rule's.
CREATE INDEX runs_by_rule ON runs (owner, rule, workflow, (seq + 0)) WHERE rule <> '';

-- A limit is one key of a workflow's concurrency or throttle. The last three columns have the names of limits, or ''.
CREATE TABLE live_runs (
    seq           BIGINT PRIMARY KEY,
    epoch         BIGINT NOT NULL DEFAULT 0,
    retry_count   INTEGER NOT NULL DEFAULT 0,
    interruptions INTEGER NOT NULL DEFAULT 0,
    sequence      BIGINT NOT NULL DEFAULT 0,
    queued_at     BIGINT NOT NULL,
    started_at    BIGINT,
    wake_at       BIGINT,
    deadline      BIGINT,
    stripe        INTEGER NOT NULL DEFAULT 0,
    life          INTEGER NOT NULL DEFAULT 0,
    undo          INTEGER NOT NULL DEFAULT 0,
    ahead         BOOLEAN NOT NULL DEFAULT FALSE, -- its status is running, but it is only claimed, and has no slot yet
    canceling     BOOLEAN NOT NULL DEFAULT FALSE,
    poked         BOOLEAN NOT NULL DEFAULT FALSE,
    owner         TEXT COLLATE "C" NOT NULL,
    pool          TEXT COLLATE "C" NOT NULL,
    status        TEXT COLLATE "C" NOT NULL,
    holder        TEXT COLLATE "C" NOT NULL DEFAULT '', -- the instance that executes it while it is running
    record        BYTEA,
    lane          TEXT COLLATE "C" NOT NULL DEFAULT '',
    throttle      TEXT COLLATE "C" NOT NULL DEFAULT '', -- until its start has been counted
    held_by       TEXT COLLATE "C" NOT NULL DEFAULT ''  -- one of those two, while its status is held
) WITH (fillfactor = 70);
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
    seq             BIGINT PRIMARY KEY,
    epoch           BIGINT NOT NULL,
    sequence        BIGINT NOT NULL,
    started_at      BIGINT,
    finished_at     BIGINT NOT NULL,
    retry_count     INTEGER NOT NULL,
    stripe          INTEGER NOT NULL DEFAULT 0,
    life            INTEGER NOT NULL DEFAULT 0,
    undo            INTEGER NOT NULL DEFAULT 0,
    owner           TEXT COLLATE "C" NOT NULL,
    status          TEXT COLLATE "C" NOT NULL,
    record          BYTEA,
    failed_workflow TEXT COLLATE "C", -- these two are set only if it has not succeeded, so they cost the usual run nothing
    failed_rule     TEXT COLLATE "C"
);
-- Lists go by seq, so runs are found by their end within each block of 4096 numbers. The oldest are pruned in the same way.
CREATE INDEX ended_by_block ON ended_runs ((seq / 4096), finished_at) INCLUDE (seq);
CREATE INDEX ended_by_status ON ended_runs (owner, status, seq) WHERE status <> 'succeeded';
CREATE INDEX ended_by_workflow ON ended_runs (owner, status, failed_workflow, seq) WHERE failed_workflow IS NOT NULL;
CREATE INDEX ended_by_rule ON ended_runs (owner, status, failed_rule, seq) WHERE failed_rule IS NOT NULL;

-- The runs that call nodes have started. A step has a further one only if the last was undone.
CREATE TABLE children (
    parent BIGINT NOT NULL,
    step   TEXT COLLATE "C" NOT NULL,
    child  BIGINT NOT NULL,
    try    TEXT NOT NULL, -- the node's attempt that last asked for it
    tied   BOOLEAN NOT NULL, -- it is canceled with its parent
    PRIMARY KEY (parent, step, child)
);
-- The + 0 keeps a search for one step from going through all of its parent's children.
CREATE INDEX children_in_order ON children ((parent + 0), child);

-- What approval nodes have asked, once for each client that may see it. One is open only while a step is parked on its key, too.
CREATE TABLE approvals (
    id         TEXT COLLATE "C" NOT NULL,
    reader     TEXT COLLATE "C" NOT NULL,
    seq        BIGINT NOT NULL,
    run        BIGINT NOT NULL,
    key        BYTEA NOT NULL,
    may_answer BOOLEAN NOT NULL,
    open       BOOLEAN NOT NULL,
    detail     BYTEA NOT NULL,
    PRIMARY KEY (id, reader)
);
CREATE INDEX approvals_open ON approvals (reader, seq) WHERE open;
CREATE INDEX approvals_by_run ON approvals (run);

-- How the calls through each connection are spaced.
CREATE TABLE paces (
    owner        TEXT COLLATE "C" NOT NULL,
    connection   TEXT COLLATE "C" NOT NULL,
    spacing      BIGINT NOT NULL, -- in nanoseconds
    issued       BIGINT NOT NULL,
    booked       BIGINT NOT NULL,
    steady_after BIGINT NOT NULL,
    next_at      BIGINT,
    paused_until BIGINT,
    PRIMARY KEY (owner, connection)
) WITH (fillfactor = 50);

-- The recent starts of each throttle. A row has those of one transaction, and total counts them with all before.
CREATE TABLE starts (
    throttle   TEXT COLLATE "C" NOT NULL,
    time       BIGINT NOT NULL,
    total      BIGINT NOT NULL,
    count      BIGINT NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (throttle, time, total)
);
CREATE INDEX starts_by_expiry ON starts (expires_at);

-- When a limit may have room although no run has ended. A name that ends in a slash stands for all limits of a workflow.
CREATE TABLE reviews (
    due_at BIGINT NOT NULL,
    name   TEXT COLLATE "C" NOT NULL,
    PRIMARY KEY (due_at, name)
);

-- Bulk work, such as a backfill.
CREATE TABLE operations (
    seq         BIGINT PRIMARY KEY,
    owner       TEXT COLLATE "C" NOT NULL,
    status      TEXT NOT NULL,
    epoch       BIGINT NOT NULL, -- rises each time that a job takes it up
    created_at  BIGINT NOT NULL,
    finished_at BIGINT,
    reason      BYTEA,
    task        BYTEA NOT NULL,
    progress    BYTEA NOT NULL,
    request_key BYTEA -- a hash of the Idempotency-Key of the request that began it
) WITH (fillfactor = 50);
CREATE INDEX operations_by_owner ON operations (owner, seq);
CREATE INDEX operations_by_end ON operations (finished_at);
CREATE UNIQUE INDEX operations_by_request ON operations (request_key) WHERE request_key IS NOT NULL;

-- The runs or failures that an operation has selected and not yet acted on. A row packs several hundred.
CREATE TABLE worklists (
    operation BIGINT NOT NULL,
    kind      TEXT COLLATE "C" NOT NULL,
    pool      TEXT COLLATE "C" NOT NULL,
    last      BIGINT NOT NULL, -- the seq of its newest item
    owner     TEXT COLLATE "C" NOT NULL,
    items     BYTEA NOT NULL,
    PRIMARY KEY (operation, kind, pool, last)
);

-- When each token was last used. The tokens themselves are definitions.
CREATE TABLE token_uses (
    owner   TEXT COLLATE "C" NOT NULL,
    name    TEXT COLLATE "C" NOT NULL,
    digest  BYTEA NOT NULL, -- tells the token from an earlier one of its name
    used_at BIGINT NOT NULL,
    PRIMARY KEY (owner, name)
);

-- The people who have signed in through the organization's provider.
CREATE TABLE sign_ins (
    digest     BYTEA PRIMARY KEY,
    expires_at BIGINT NOT NULL,
    person     BYTEA NOT NULL
);
CREATE INDEX sign_ins_by_end ON sign_ins (expires_at);
