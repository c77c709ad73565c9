-- +goose Up

-- Who saved a version, and what a definition keeps beside its text. Both are JSON.
ALTER TABLE definitions ADD COLUMN saved BLOB;
ALTER TABLE definitions ADD COLUMN carried BLOB;
