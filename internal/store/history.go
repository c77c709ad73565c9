package store

// Versions lists every stored version of a definition, oldest first. A deletion is one too.
func (r Reader) Versions(name Name) ([]*Definition, error) {
	return rows(r, (*Definition).fields, selectDefinitions+`WHERE kind = $1 AND owner = $2 AND name = $3 ORDER BY revision`, name.Kind, name.Owner, name.Name)
}

// History is a page of Versions, newest first, without their sources and files. The page's Before is a revision.
func (r Reader) History(name Name, page Page) ([]*Definition, error) {
	var where conditions
	where.add("kind = ?", name.Kind)
	where.add("owner = ?", name.Owner)
	where.add("version > 0 AND name = ?", name.Name) // 0 is what a purge has left
	query := `SELECT ` + labelColumns + ` FROM definitions` + where.newestFirst("revision", page)
	return rows(r, (*Definition).labelFields, query, where.args...)
}

// VersionBefore returns the latest version of name from before a revision, or nil.
func (r Reader) VersionBefore(name Name, revision int64) (*Definition, error) {
	return first(r, (*Definition).fields,
		selectDefinitions+`WHERE kind = $1 AND owner = $2 AND name = $3 AND revision < $4 ORDER BY revision DESC LIMIT 1`, name.Kind, name.Owner, name.Name, revision)
}

// VersionNumbered returns a version of name, or nil. The first release counted from 1 again after a deletion, so it takes the latest with the number.
func (r Reader) VersionNumbered(name Name, version int64) (*Definition, error) {
	return first(r, (*Definition).fields,
		selectDefinitions+`WHERE kind = $1 AND owner = $2 AND name = $3 AND version = $4 ORDER BY revision DESC LIMIT 1`, name.Kind, name.Owner, name.Name, version)
}
