package store

// RunningOperations lists the newest of an owner's.
func (r Reader) RunningOperations(owner string, limit int) ([]*Operation, error) {
	return rows(r, (*Operation).fields, `SELECT `+operationColumns+` FROM operations WHERE finished_at IS NULL AND owner = $1 ORDER BY seq DESC LIMIT $2`, owner, limit)
}
