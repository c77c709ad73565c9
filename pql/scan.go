package pql

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// This file is the one pass over an event's bytes. It accepts exactly the objects
// that [value.Parse] does, and notes where the fields in use are. Each function
// takes the position where something starts, and returns where it ends, or malformed.

const malformed = -1

// run scans an event and reports whether it is a JSON object.
func (s *scan) run() bool {
	start := skipSpace(s.data, 0)
	if start == len(s.data) || s.data[start] != '{' {
		return false
	}
	end := s.member(start, s.fields.event, 0)
	return end != malformed && skipSpace(s.data, end) == len(s.data)
}

// member scans the value of a field in use.
func (s *scan) member(at int, f *field, depth int) int {
	seen := &s.sightings[f.id]
	if seen.field == nil {
		seen.field = f
		s.present = append(s.present, f.id)
	}
	seen.start = at
	seen.end = s.value(at, f, depth)
	if seen.end != malformed && s.data[at] == '[' {
		seen.wasArray = true
	}
	return seen.end
}

// value scans a value of the field f, which is nil if no rule reads it.
func (s *scan) value(at int, f *field, depth int) int {
	data := s.data
	if at >= len(data) {
		return malformed
	}
	var end int
	switch data[at] {
	case '"':
		end, _ = skipString(data, at)
	case '{':
		return s.object(at, f, depth+1)
	case '[':
		return s.array(at, f, depth+1)
	case 'n':
		return skipWord(data, at, "null")
	case 't':
		end = skipWord(data, at, "true")
	case 'f':
		end = skipWord(data, at, "false")
	default:
		end = skipNumber(data, at)
	}
	if f != nil {
		seen := &s.sightings[f.id]
		s.leaves = append(s.leaves, leaf{at, end, seen.lastLeaf})
		seen.lastLeaf = len(s.leaves)
	}
	return end
}

func (s *scan) object(at int, f *field, depth int) int {
	data := s.data
	if at = skipSpace(data, at+1); at == len(data) || depth > s.maxDepth {
		return malformed
	}
	if data[at] == '}' {
		return at + 1
	}
	var sketch uint64
	if f != nil {
		sketch = f.sketch.Load()
	}
	for at < len(data) && data[at] == '"' {
		end, escaped := skipString(data, at)
		if end == malformed {
			return malformed
		}
		var child *field
		if sketch != 0 {
			name := data[at+1 : end-1]
			if escaped {
				name = unquote(data[at:end])
			}
			if sketch&sketchBit(name) != 0 {
				child = s.fields.childNamed(f, name)
			}
		}
		if at = skipSpace(data, end); at == len(data) || data[at] != ':' {
			return malformed
		}

		switch at = skipSpace(data, at+1); {
		case child != nil:
			at = s.member(at, child, depth)
		case at < len(data) && data[at] == '"': // the commonest value, spared a call
			at, _ = skipString(data, at)
		default:
			at = s.value(at, nil, depth)
		}
		if at == malformed {
			return malformed
		}

		switch at = skipSpace(data, at); {
		case at < len(data) && data[at] == ',':
			at = skipSpace(data, at+1)
		case at < len(data) && data[at] == '}':
			return at + 1
		default:
			return malformed
		}
	}
	return malformed
}

func (s *scan) array(at int, f *field, depth int) int {
	data := s.data
	if at = skipSpace(data, at+1); at == len(data) || depth > s.maxDepth {
		return malformed
	}
	if data[at] == ']' {
		return at + 1
	}
	for at < len(data) {
		if f != nil && data[at] == '[' {
			s.nestedArrays = true
		}
		if at = s.value(at, f, depth); at == malformed {
			return malformed
		}
		switch at = skipSpace(data, at); {
		case at < len(data) && data[at] == ',':
			at = skipSpace(data, at+1)
		case at < len(data) && data[at] == ']':
			return at + 1
		default:
			return malformed
		}
	}
	return malformed
}

func skipSpace(data []byte, at int) int {
	const spaces = 1<<' ' | 1<<'\t' | 1<<'\r' | 1<<'\n'
	for at < len(data) && data[at] <= ' ' && uint64(spaces)>>data[at]&1 != 0 {
		at++
	}
	return at
}

func skipWord(data []byte, at int, word string) int {
	if end := at + len(word); end <= len(data) && string(data[at:end]) == word {
		return end
	}
	return malformed
}

func skipNumber(data []byte, at int) int {
	if data[at] == '-' {
		at++
	}
	if at < len(data) && data[at] == '0' {
		at++
	} else if at = skipDigits(data, at); at == malformed {
		return malformed
	}
	if at < len(data) && data[at] == '.' {
		if at = skipDigits(data, at+1); at == malformed {
			return malformed
		}
	}
	if at < len(data) && (data[at] == 'e' || data[at] == 'E') {
		if at++; at < len(data) && (data[at] == '+' || data[at] == '-') {
			at++
		}
		return skipDigits(data, at)
	}
	return at
}

// skipDigits needs at least one.
func skipDigits(data []byte, at int) int {
	start := at
	for at < len(data) && isDigit(data[at]) {
		at++
	}
	if at == start {
		return malformed
	}
	return at
}

// unusualBytes sets the top bit of the first of eight bytes that is a quote, a
// backslash, a control character or beyond ASCII, and of none before it.
func unusualBytes(word uint64) uint64 {
	const ones = 0x0101010101010101
	quotes, backslashes := word^'"'*ones, word^'\\'*ones
	return (word | (word - ' '*ones) | (quotes - ones) | (backslashes - ones)) & (0x80 * ones)
}

func skipString(data []byte, at int) (end int, escaped bool) {
	for at++; ; {
		for at+8 <= len(data) {
			if unusual := unusualBytes(binary.LittleEndian.Uint64(data[at : at+8])); unusual != 0 {
				at += bits.TrailingZeros64(unusual) / 8
				break
			}
			at += 8
		}
		if at >= len(data) {
			return malformed, false
		}
		switch c := data[at]; {
		case c == '"':
			return at + 1, escaped
		case c == '\\':
			if at, escaped = skipEscape(data, at), true; at == malformed {
				return malformed, false
			}
		case c < ' ':
			return malformed, false
		default:
			r, size := utf8.DecodeRune(data[at:])
			if r == utf8.RuneError && size == 1 {
				return malformed, false
			}
			at += size
		}
	}
}

func skipEscape(data []byte, at int) int {
	if at+1 == len(data) {
		return malformed
	}
	switch data[at+1] {
	case '"', '\\', '/', 'b', 'f', 'n', 'r', 't':
		return at + 2
	}
	if _, ok := codeUnit(string(data[at:min(at+len(`\uXXXX`), len(data))])); ok {
		return at + len(`\uXXXX`)
	}
	return malformed
}
