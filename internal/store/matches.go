package store

import (
	"encoding/hex"
	"slices"
	"time"
)

// Nearly every match starts a run, which has all that the match's audit record would. So that run stands for
// the record and for the seen key, and one index of ids serves duplicates, lookups by id and lookups by message.

// Watcher is the actor of the audit records of matches.
const Watcher = "watcher"

const matchKind, triggered = "match", "triggered"

// messageDigits is how much of a match's run id comes from its message id alone.
const messageDigits = 12

func runIDPrefix(owner, messageID string) string {
	key := MessageKeyOf(owner, messageID)
	return hex.EncodeToString(key[:messageDigits/2])
}

// RunIDOf is the id of the run that a match starts. owner is the rule's.
func RunIDOf(owner, messageID string, match Key) string {
	return runIDPrefix(owner, messageID) + hex.EncodeToString(match[messageDigits/2:])
}

// Known returns those of the ids that an owner's runs have, and those of the keys that [Tx.MarkSeen] remembers.
// It is one query, because pruning moves a match from the former to the latter.
func (r Reader) Known(owner string, ids []string, keys []Key) (takenIDs []string, seen []Key, err error) {
	type known struct {
		id  string
		key []byte
	}
	amongIDs, idList := r.database.among("$2", ids)
	amongKeys, keyList := r.database.among("$3", keys)
	found, err := rows(r, func(k *known) []any { return []any{&k.id, &k.key} },
		`SELECT id, NULL FROM runs WHERE owner = $1 AND id`+amongIDs+` UNION ALL SELECT '', key FROM seen WHERE key`+amongKeys, owner, idList, keyList)
	for _, k := range found {
		if k.key == nil {
			takenIDs = append(takenIDs, k.id)
		} else {
			seen = append(seen, Key(k.key))
		}
	}
	return takenIDs, seen, err
}

// A standIn is what a run knows of the match that it stands for.
type standIn struct {
	seq                 int64
	owner, id, workflow string
	createdAt           time.Time
	request             Request
}

const selectStandIns = `SELECT seq, owner, id, workflow, created_at, request FROM runs`

func (s *standIn) fields() []any {
	return []any{&s.seq, &s.owner, &s.id, &s.workflow, &s.createdAt, asJSON{&s.request}}
}

// Size implements [Sized].
func (s *standIn) Size() int { return len(s.request.Cause.MessageID) }

func recordsOf(all []*standIn, err error) ([]*AuditRecord, error) {
	records := make([]*AuditRecord, len(all))
	for i, s := range all {
		cause := s.request.Cause
		records[i] = &AuditRecord{
			Seq: s.seq, Time: s.createdAt, Kind: matchKind, Outcome: triggered, Owner: s.owner, Rule: cause.Rule, MessageID: cause.MessageID,
			AuditDetail: AuditDetail{Actor: Watcher, Referrer: "topic:" + cause.Topic, Version: s.request.RuleVersion, Topic: cause.Topic, Workflow: s.workflow, RunID: s.id},
		}
	}
	return records, err
}

// matchesInRuns lists at least the newest page of the records after a Seq that runs stand for.
func (r Reader) matchesInRuns(f AuditFilter, page Page, after int64) (all []*AuditRecord, err error) {
	workflows := []string{""}
	if f.Rule != "" && f.MessageID == "" { // a rule's index has each of its workflows in order
		workflows, err = r.workflowsOfRule(f.Owner, f.Rule)
	}
	for i := 0; i < len(workflows) && err == nil; i++ {
		var some []*AuditRecord
		some, err = r.matchesInRunsOf(workflows[i], f, page, after)
		all = append(all, some...)
	}
	return all, err
}

// matchesInRunsOf is matchesInRuns for one workflow, or for all if that is "".
func (r Reader) matchesInRunsOf(workflow string, f AuditFilter, page Page, after int64) ([]*AuditRecord, error) {
	var where conditions
	where.add("match_key IS NOT NULL AND owner = ?", f.Owner)
	indexed, seq := f.MessageID != "", "seq"
	if workflow != "" {
		seq = "seq + 0"
		where.add("workflow = ?", workflow)
	}
	if indexed {
		prefix := runIDPrefix(f.Owner, f.MessageID)
		where.add("id > ?", prefix)
		where.add("id < ?", prefix+"g")
		// Other message ids may have the same prefix, so a page is cut only after they are left out.
		seq, page = "seq + 0", Page{Before: page.Before, Limit: 1 << 30}
	}
	where.filter("rule", f.Rule, " AND rule <> ''", &indexed)
	where.add(seq+" > ?", after)
	query := selectStandIns + where.newestFirst(seq, page)
	found, err := pageOf(r, page, (*standIn).fields, query, where.args...)
	return recordsOf(slices.DeleteFunc(found, func(s *standIn) bool { return f.MessageID != "" && s.request.Cause.MessageID != f.MessageID }), err)
}
