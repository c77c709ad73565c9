package store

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
