package inspect

import (
	"encoding/base64"
	"encoding/binary"
	"hash/crc32"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/pollen-flow/pollen/internal/base/refusal"
	"github.com/pollen-flow/pollen/internal/bus"
)

// A bookmark is how far a list of kept events has come. Offsets say so exactly, which times could not.
type bookmark struct {
	oldestFirst bool
	since       time.Time // as on the first page, since a duration would move
	// offsets has, for each partition, the boundary between the records that have been listed and the rest.
	offsets map[partitionKey]int64
	// If a page has ended inside the next record of a partition, itemsDone of that record's events have been listed.
	within    partitionKey
	itemsDone int
}

// endsIn reports whether record is the one of which itemsDone have been listed. That one may have been deleted since.
func (b bookmark) endsIn(record *bus.Record) bool {
	if b.oldestFirst {
		return record.Offset == b.offsets[b.within]
	}
	return record.Offset == b.offsets[b.within]-1
}

// A partitionKey is a short hash of a label, since a cursor names every partition.
type partitionKey int64

func keyOf(label string) partitionKey { return partitionKey(crc32.ChecksumIEEE([]byte(label))) }

func (b bookmark) String() string {
	numbers := []int64{0, b.since.UnixMicro(), int64(b.within), int64(b.itemsDone)}
	if b.oldestFirst {
		numbers[0] = 1
	}
	for _, key := range slices.Sorted(maps.Keys(b.offsets)) {
		numbers = append(numbers, int64(key), b.offsets[key])
	}
	var data []byte
	for _, n := range numbers {
		data = binary.AppendVarint(data, n)
	}
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)))
}

func parseBookmark(cursor string) (bookmark, error) {
	invalid := refusal.Invalid.Errorf("cursor must be the next or the follow of an earlier page")
	data, err := base64.RawURLEncoding.DecodeString(cursor)
	end := len(data) - crc32.Size
	if err != nil || end < 0 || binary.BigEndian.Uint32(data[end:]) != crc32.ChecksumIEEE(data[:end]) {
		return bookmark{}, invalid
	}
	var numbers []int64
	for data = data[:end]; len(data) > 0; {
		n, size := binary.Varint(data)
		if size <= 0 {
			return bookmark{}, invalid
		}
		numbers, data = append(numbers, n), data[size:]
	}
	if len(numbers) < 4 || len(numbers)%2 != 0 || slices.Min(numbers[2:]) < 0 {
		return bookmark{}, invalid
	}
	b := bookmark{numbers[0] == 1, time.UnixMicro(numbers[1]).UTC(), map[partitionKey]int64{}, partitionKey(numbers[2]), int(numbers[3])}
	for pair := range slices.Chunk(numbers[4:], 2) {
		b.offsets[partitionKey(pair[0])] = pair[1]
	}
	return b, nil
}

// PositionOf names one event among all that its topic keeps. record is one that Unpack gave.
func PositionOf(record *bus.Record) string {
	text := strconv.FormatInt(record.Offset, 10) + " " + record.Partition + " " + record.Origin
	if record.Item != nil {
		text += record.Item.Place
	}
	return base64.RawURLEncoding.EncodeToString([]byte(text))
}

// parsePosition gives the record that a position is in.
func parsePosition(position string) (label string, offset int64, ok bool) {
	text, err := base64.RawURLEncoding.DecodeString(position)
	parts := strings.SplitN(string(text), " ", 3)
	if err != nil || len(parts) < 3 {
		return "", 0, false
	}
	offset, err = strconv.ParseInt(parts[0], 10, 64)
	return parts[1], offset, err == nil
}
