-- +goose Up

-- Who saved a version, and what a definition keeps beside its text. Both are JSON.
ALTER TABLE definitions ADD COLUMN saved BYTEA;
ALTER TABLE definitions ADD COLUMN carried BYTEA;
