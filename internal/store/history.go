package store

// Versions lists every stored version of a definition, oldest first. A deletion is one too.
func (r Reader) Versions(name Name) ([]*Definition, error) {
	return rows(r, (*Definition).fields, selectDefinitions+`WHERE kind = $1 AND owner = $2 AND name = $3 ORDER BY revision`, name.Kind, name.Owner, name.Name)
}

// Held returns the event that a window holds, or nil.
func (r Reader) Held(id WindowID) (held []byte, err error) {
	_, err = r.row(`SELECT held FROM windows WHERE owner = $1 AND rule = $2 AND key = $3`, []any{id.Owner, id.Rule, id.Key}, &held)
	return held, err
}
