package store

import (
	"bytes"
	"cmp"
	"errors"
	"iter"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/pollen-flow/pollen/value"
)

// EventParam is the parameter that takes a whole event. Its fields are searched and shown as if they were parameters.
const EventParam = "event"

// shortestHexStart keeps an order number such as 4711 from finding the runs whose generated ids happen to start with it.
const shortestHexStart = 6

// A search finds runs by the text of a filter's Query. It has no index, so it costs writing nothing.
// The database picks the rows that have the right bytes somewhere, and only those are read here.
type search struct {
	owner, text string
	idStart     string          // the text, if it may be the start of an id
	spellings   [][]byte        // of the value in stored JSON, which is always compact and escaped in one way
	references  [][]byte        // to the payloads that those would be
	events      map[string]bool // whether an event that is a payload has the value, by its reference
}

func searchOf(f RunFilter) *search {
	s := &search{owner: f.Owner, text: f.Query, spellings: spellingsOf(f.Query), events: map[string]bool{}}
	isHex := strings.Trim(s.text, "0123456789abcdef") == ""
	if !strings.ContainsFunc(s.text, func(c rune) bool { return c <= ' ' || c > '~' }) && (!isHex || len(s.text) >= shortestHexStart) {
		s.idStart = s.text
	}
	for _, spelling := range s.spellings {
		s.references = append(s.references, Payloads{}.Refer(spelling))
	}
	return s
}

// spellingsOf takes what was typed both as text and as JSON, so 4711 finds the number, with or without ".0", and the text.
func spellingsOf(text string) [][]byte {
	spellings := [][]byte{value.Marshal(text)}
	parsed, err := value.Parse([]byte(text))
	if err != nil {
		return spellings
	}
	spelling := value.Marshal(parsed)
	spellings = append(spellings, spelling)
	if _, isNumber := value.CompareNumbers(parsed, parsed); !isNumber {
		return spellings
	}
	if whole, cut := bytes.CutSuffix(spelling, []byte(".0")); cut {
		return append(spellings, whole)
	} else if !bytes.ContainsAny(spelling, ".eE") {
		return append(spellings, slices.Concat(spelling, []byte(".0")))
	}
	return spellings
}

// scan is a source's next. It reads a stretch of the table in order, which is far quicker than to look up as many rows.
func (s *search) scan(r Reader, before int64, limit int) (seqs []int64, reached int64, err error) {
	const seqsForEachCandidate = 64
	if found, err := r.row(`SELECT seq FROM runs WHERE seq < $1 ORDER BY seq DESC LIMIT 1`, []any{before}, &reached); !found {
		return nil, 0, err
	}
	var where conditions
	where.add("seq <= ?", reached)
	reached = max(reached-int64(limit)*seqsForEachCandidate, 0)
	where.add("seq >= ?", reached)
	if seqs, err = s.among(r, where, limit); len(seqs) == limit {
		reached = seqs[limit-1]
	}
	return seqs, reached, err
}

// A suspect is a row that may be what is searched for.
type suspect struct {
	seq             int64
	id              string
	request, params []byte // request is nil unless it has the right bytes
}

// among gives, newest first, up to limit of the runs that meet some conditions and that the search finds.
func (s *search) among(r Reader, where conditions, limit int) (seqs []int64, err error) {
	const atOnce = 1024
	for page := (Page{Limit: atOnce}); ; {
		query, args := s.query(r.database, conditions{slices.Clone(where.terms), slices.Clone(where.args)}, page)
		var bytes int
		isFull := func(row *suspect) bool { bytes += row.size(); return bytes >= suspectBytes }
		suspects, err := rowsUntil(r, func(row *suspect) []any { return []any{&row.seq, &row.id, &row.request, &row.params} }, isFull, query, args...)
		if err != nil {
			return nil, err
		}
		for _, row := range suspects {
			if found, err := s.finds(r, row); err != nil {
				return nil, err
			} else if found {
				if seqs = append(seqs, row.seq); len(seqs) == limit {
					return seqs, nil
				}
			}
			page.Before = row.seq
		}
		if len(suspects) < atOnce && bytes < suspectBytes {
			return seqs, nil
		}
	}
}

// suspectBytes bounds what a search holds in memory.
const suspectBytes = 1 << 20

func (row *suspect) size() int { return len(row.request) + len(row.params) }

func (s *search) query(db database, where conditions, page Page) (string, []any) {
	param := func(arg any) string {
		where.args = append(where.args, arg)
		return "$" + strconv.Itoa(len(where.args))
	}
	has := func(column string, parts ...[]byte) string {
		return db.contains(column, param(slices.Concat(parts...)))
	}
	idStarts := func(start string) string {
		return `id || '' >= ` + param(start) + ` AND id || '' < ` + param(start+"\x7f")
	}
	// A run that stands for its match has an id that starts with a hash of its message id, so most requests need no search.
	byMessage := `(match_key IS NULL OR ` + idStarts(runIDPrefix(s.owner, s.text)) + `) AND ` + has("request", []byte(`"message_id":`), s.spellings[0])
	tests := []string{byMessage}
	if s.idStart != "" {
		tests = append(tests, idStarts(s.idStart))
	}
	// Each test is a pass over the bytes, so spellings that have their bare text in common share a first one.
	colon, bare := []byte{':'}, map[string][]string{}
	for _, spelling := range s.spellings {
		text := strings.TrimSuffix(strings.Trim(string(spelling), `"`), ".0")
		bare[text] = append(bare[text], has("params", colon, spelling, []byte{','}), has("params", colon, spelling, []byte{'}'}))
	}
	for _, text := range slices.Sorted(maps.Keys(bare)) {
		tests = append(tests, has("params", []byte(cmp.Or(text, `"`)))+` AND (`+strings.Join(bare[text], " OR ")+`)`)
	}
	referring := []string{has("params", []byte(`"`+EventParam+`":`), []byte{0})}
	for _, reference := range s.references {
		referring = append(referring, has("params", reference))
	}
	tests = append(tests, has("params", []byte{0})+` AND (`+strings.Join(referring, " OR ")+`)`)
	where.terms = append(where.terms, "("+strings.Join(tests, " OR ")+")")
	where.add("owner || '' = ?", s.owner)
	return `SELECT seq, id, CASE WHEN ` + byMessage + ` THEN request END, params FROM runs` + where.newestFirst("seq", page), where.args
}

func (s *search) finds(r Reader, row *suspect) (bool, error) {
	var request Request
	if err := (asJSON{&request}).Scan(row.request); err != nil {
		return false, err
	}
	if request.Cause.MessageID == s.text || s.idStart != "" && strings.HasPrefix(row.id, s.idStart) {
		return true, nil
	}
	for name, text := range members(row.params) {
		if s.is(text) {
			return true, nil
		}
		if string(name) == `"`+EventParam+`"` {
			if found, err := s.isInEvent(r, text); found || err != nil {
				return found, err
			}
		}
	}
	return false, nil
}

func (s *search) is(text []byte) bool {
	isText := func(other []byte) bool { return bytes.Equal(text, other) }
	return slices.ContainsFunc(s.spellings, isText) || slices.ContainsFunc(s.references, isText)
}

func (s *search) isInEvent(r Reader, stored []byte) (bool, error) {
	found, known := s.events[string(stored)]
	if known {
		return found, nil
	}
	event, err := r.Whole(stored)
	if errors.Is(err, ErrNoPayload) { // the run has just been pruned
		return false, nil
	}
	for _, text := range members(event) {
		found = found || s.is(text)
	}
	// The runs of one event lie close together, so a few are enough to remember.
	if len(s.events) > 1024 {
		clear(s.events)
	}
	if HasReferences(stored) {
		s.events[string(stored)] = found
	}
	return found, err
}

// members yields the quoted names and the values of an object in stored JSON. A parser would refuse its references.
func members(object []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, text []byte) bool) {
		if len(object) == 0 || object[0] != '{' {
			return
		}
		for at, start, colon, depth := 1, 1, 0, 1; at < len(object); at++ {
			switch c := object[at]; {
			case c == 0:
				at += referenceBytes - 1
			case c == '"':
				for at++; at < len(object) && object[at] != '"'; at++ {
					if object[at] == '\\' {
						at++
					}
				}
			case c == '{' || c == '[':
				depth++
			case depth > 1:
				if c == '}' || c == ']' {
					depth--
				}
			case c == ':':
				colon = at
			case (c == ',' || c == '}') && colon > start:
				if !yield(object[start:colon], object[colon+1:at]) {
					return
				}
				start = at + 1
			}
		}
	}
}
