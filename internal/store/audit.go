package store

import (
	"cmp"
	"slices"
	"time"
)

// An AuditRecord is one decision about a match, or one act of a client.
type AuditRecord struct {
	Seq       int64     `json:"id"`
	Time      time.Time `json:"time"`
	Kind      string    `json:"kind" doc:"match, request, run, failure, or the kind of definition that changed"`
	Outcome   string    `json:"outcome"`
	Owner     string    `json:"owner" doc:"For whom it was done"`
	Rule      string    `json:"rule,omitempty"`
	MessageID string    `json:"message_id,omitempty"`
	AuditDetail

	numberedIn *Tx  // a transaction that is repeated must number it again
	inRun      bool // a run stands for it
}

// Size implements [Sized].
func (a *AuditRecord) Size() int { return len(a.MessageID) }

// AuditDetail is the part of an [AuditRecord] that cannot be searched.
type AuditDetail struct {
	Actor    string    `json:"actor" doc:"Who did it"`
	By       string    `json:"by,omitempty" doc:"The token's name, or the person's address"`
	Role     string    `json:"role,omitempty" doc:"In which the token or person acted"`
	Referrer string    `json:"referrer,omitempty" doc:"Where the actor said it came from"`
	Name     string    `json:"name,omitempty" doc:"What was changed or requested"`
	Version  int64     `json:"version,omitempty,omitzero" doc:"Of the rule or other definition"`
	Topic    string    `json:"topic,omitempty"`
	Workflow string    `json:"workflow,omitempty"`
	RunID    string    `json:"run_id,omitempty"`
	RunOwner string    `json:"run_owner,omitempty" doc:"If the run is another client's"`
	Reason   string    `json:"reason,omitempty"`
	Due      time.Time `json:"due,omitzero" required:"false" doc:"If it is windowed, when its gate was next due"`
}

// An AuditFilter selects records. Empty fields select all, but Rule without a Kind selects only matches.
type AuditFilter struct{ Owner, Rule, MessageID, Outcome, Kind string }

// NumberAudit gives a Seq, in order, and the transaction's time to each record that has none.
func (tx *Tx) NumberAudit(records []*AuditRecord) error {
	records = slices.DeleteFunc(slices.Clone(records), func(a *AuditRecord) bool { return a.numberedIn == tx })
	numbers, err := tx.NextNumbers(len(records))
	for i := 0; i < len(records) && err == nil; i++ {
		records[i].Seq, records[i].Time, records[i].numberedIn = numbers[i], tx.Now, tx
	}
	return err
}

var intoAudit = newInsertion(`audit (seq, owner, time, kind, outcome, rule, message_hash, message_id, detail)`, "")

// Audit adds records, but for those that a run stands for.
func (tx *Tx) Audit(records ...*AuditRecord) error {
	if err := tx.NumberAudit(records); err != nil {
		return err
	}
	return insertEach(tx, intoAudit, slices.DeleteFunc(slices.Clone(records), func(a *AuditRecord) bool { return a.inRun }), func(a *AuditRecord) []any {
		return []any{a.Seq, a.Owner, a.Time, a.Kind, a.Outcome, a.Rule, MessageKeyOf(a.Owner, a.MessageID).number(), []byte(a.MessageID), asJSON{&a.AuditDetail}}
	})
}

// AuditTrail lists records, newest first.
func (r Reader) AuditTrail(f AuditFilter, page Page) ([]*AuditRecord, error) {
	withChanges := f.Rule != "" && f.MessageID == "" && (f.Kind == AnyKind || f.Kind == ruleKind)
	switch {
	case withChanges && f.Kind == ruleKind:
		return r.changesOfRule(f, page, 0)
	case f.Kind == AnyKind:
		f.Kind = ""
	case f.Kind == "" && f.Rule != "":
		f.Kind = matchKind
	}
	query, args := f.query(page)
	records, err := pageOf(r, page, (*AuditRecord).fields, query, args...)
	// A further source need not be read beyond the end of a page that is full.
	merge := func(source func(AuditFilter, Page, int64) ([]*AuditRecord, error)) {
		var oldest int64
		if len(records) > 0 && page.isFilledBy(records) {
			oldest = records[len(records)-1].Seq
		}
		var more []*AuditRecord
		more, err = source(f, page, oldest)
		records = append(records, more...)
		slices.SortFunc(records, func(a, b *AuditRecord) int { return cmp.Compare(b.Seq, a.Seq) })
		records = page.cut(records)
	}
	if err == nil && cmp.Or(f.Kind, matchKind) == matchKind && cmp.Or(f.Outcome, triggered) == triggered {
		merge(r.matchesInRuns)
	}
	if err == nil && withChanges {
		merge(r.changesOfRule)
	}
	return records, err
}

// cut keeps the records that make the page.
func (p Page) cut(records []*AuditRecord) []*AuditRecord {
	var bytes int
	for i, record := range records {
		if bytes += record.Size(); i+1 == p.Limit || p.Bytes > 0 && bytes >= p.Bytes {
			return records[:i+1]
		}
	}
	return records
}

func (p Page) isFilledBy(records []*AuditRecord) bool {
	return len(p.cut(append(slices.Clip(records), new(AuditRecord)))) == len(records)
}

const selectAudit = `SELECT seq, time, kind, outcome, owner, rule, message_id, detail FROM audit`

func (a *AuditRecord) fields() []any {
	return []any{&a.Seq, &a.Time, &a.Kind, &a.Outcome, &a.Owner, &a.Rule, asText{&a.MessageID}, asJSON{&a.AuditDetail}}
}

func (f AuditFilter) query(page Page) (string, []any) {
	var where conditions
	indexed := f.MessageID != ""
	if indexed {
		where.add("message_hash = ?", MessageKeyOf(f.Owner, f.MessageID).number())
		where.add("message_id = ?", []byte(f.MessageID))
		where.add("owner || '' = ?", f.Owner)
	} else {
		where.add("owner = ?", f.Owner)
	}
	// The usual kind and outcome are in no index; nearly every record has them.
	unusable := true
	if f.Kind == matchKind {
		where.filter("kind", f.Kind, "", &unusable)
	} else {
		where.filter("kind", f.Kind, " AND kind <> 'match'", &indexed)
	}
	if f.Outcome == triggered {
		where.filter("outcome", f.Outcome, "", &unusable)
	} else {
		where.filter("outcome", f.Outcome, " AND outcome <> 'triggered'", &indexed)
	}
	where.filter("rule", f.Rule, "", &indexed)
	return selectAudit + where.newestFirst("seq", page), where.args
}

// MatchesAfter lists, oldest first, everyone's decisions that follow the record seq.
func (r Reader) MatchesAfter(seq int64, limit int) ([]*AuditRecord, error) {
	records, err := rows(r, (*AuditRecord).fields, selectAudit+` WHERE seq > $1 AND kind = 'match' ORDER BY seq LIMIT $2`, seq, limit)
	if err != nil {
		return nil, err
	}
	inRuns, err := recordsOf(rows(r, (*standIn).fields, selectStandIns+` WHERE seq > $1 AND match_key IS NOT NULL ORDER BY seq LIMIT $2`, seq, limit))
	records = append(records, inRuns...)
	slices.SortFunc(records, func(a, b *AuditRecord) int { return cmp.Compare(a.Seq, b.Seq) })
	return Page{Limit: limit}.cut(records), err
}

// AnyKind is the Kind of an [AuditFilter] that selects every record about its rule, and not only the matches.
const AnyKind = "all"

const ruleKind = "rule"

// changesOfRule lists, newest first, the records after a Seq of changes to the filter's rule.
// Their names are in no column, so it reads through the owner's changes to all rules, which are few beside matches.
func (r Reader) changesOfRule(f AuditFilter, page Page, after int64) (changes []*AuditRecord, err error) {
	query, args := AuditFilter{Owner: f.Owner, Kind: ruleKind, Outcome: f.Outcome}.query(Page{Before: page.Before, Limit: 1 << 30})
	err = r.query(query, args, func(scan scanner) (bool, error) {
		record := new(AuditRecord)
		err := scan(decode(record.fields())...)
		if record.Name == f.Rule && record.Seq > after {
			changes = append(changes, record)
		}
		return record.Seq > after && len(changes) < page.Limit, err
	})
	return changes, err
}
