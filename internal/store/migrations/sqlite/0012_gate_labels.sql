-- +goose Up

-- A gate's key as people read it, since the column key is a hash. It is in no index, so that a new key costs no further write.
ALTER TABLE gates ADD COLUMN label BLOB;
