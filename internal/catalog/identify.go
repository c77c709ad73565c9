package catalog

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pollen-flow/pollen/flow"
	"github.com/pollen-flow/pollen/internal/base/ids"
	"github.com/pollen-flow/pollen/internal/bus"
	"github.com/pollen-flow/pollen/internal/store"
	"github.com/pollen-flow/pollen/value"
)

// RecordKey is the key of the record that carries an event, or "" if the topic has none.
func (t *Topic) RecordKey(event *value.Object, record *bus.Record) (string, error) {
	if t.Key == nil {
		return "", nil
	}
	event = t.Mapping.OfHeaders().Onto(event, record)
	key, err := t.Key.Eval(event, time.Now())
	if parts, _ := key.([]value.Value); err == nil && (key == nil || slices.Contains(parts, nil)) {
		err = errors.New(cmp.Or(t.Key.Slip(event, time.Now()), "the event lacks it"))
		if t.Split != nil {
			err = fmt.Errorf("%w; key reads what is posted, before split, and not the items", err)
		}
	}
	if err != nil {
		return "", fmt.Errorf("the topic's key %s: %w", t.Key, err)
	}
	text := cmp.Or(value.Text(flow.WaitKey(key)), `""`)
	if len(text) > 256 { // Kafka counts the key towards a record's size
		digest := store.KeyOf(text)
		text = hex.EncodeToString(digest[:])
	}
	return text, nil
}

// MessageID is an event's id, or "" if only its record can give it one. lacksOwn is set if the topic's id gave nothing.
func (t *Topic) MessageID(event *value.Object, record *bus.Record) (id string, lacksOwn bool, err error) {
	if id, lacksOwn, err = t.GivenID(event, record); id != "" || err != nil {
		return id, lacksOwn, err
	}
	field := func(name string) string { return fieldID(event, name) }
	if source, id := field("source"), field("id"); field("specversion") != "" && source != "" && id != "" {
		return source + " " + id, lacksOwn, nil // a source is a URI, so it has no space
	}
	if record.Item != nil { // the header is the id of all the record's items
		return field("messageId"), lacksOwn, nil
	}
	return cmp.Or(record.Header(bus.HeaderMessageID), field("messageId")), lacksOwn, nil
}

// compoundIDText also takes a list. One that lacks a part is no id, or different events would pass for one.
func compoundIDText(v value.Value) string {
	parts, isList := v.([]value.Value)
	if !isList || len(parts) == 0 {
		return ids.Text(v)
	}
	texts := make([]value.Value, len(parts))
	for i, part := range parts {
		if _, isBool := part.(bool); isBool {
			part = value.Text(part)
		}
		if texts[i] = ids.Text(part); texts[i] == "" {
			return ""
		}
	}
	return value.Text(texts)
}
