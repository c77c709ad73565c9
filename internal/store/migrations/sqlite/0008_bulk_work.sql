-- +goose Up

-- A hash of what failures with one cause have in common. groupFailures fills it in for those that are stored already.
ALTER TABLE failures ADD COLUMN cause INTEGER;
-- Queries name seq + 0 to get this index, and not the one of all an owner's failures.
CREATE INDEX failures_by_cause ON failures (owner, cause, (seq + 0), time);
CREATE INDEX failures_ungrouped ON failures (seq) WHERE cause IS NULL;

-- A hash of the Idempotency-Key of the request that began an operation.
ALTER TABLE operations ADD COLUMN request_key BLOB;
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
