package store

// A RunningJob is a River job that an instance has taken.
type RunningJob struct {
	ID       int64
	Instance string
}

// RunningJobs lists them. It reads River's table, so River's version is pinned.
func (r Reader) RunningJobs() ([]*RunningJob, error) {
	return rows(r, func(j *RunningJob) []any { return []any{&j.ID, &j.Instance} },
		`SELECT id, `+r.database.lastOf("attempted_by")+` FROM river_job WHERE state = 'running'`)
}

// DropJob deletes a running job, which River itself will not do, and reports whether it was one.
func (tx *Tx) DropJob(id int64) (bool, error) {
	dropped, err := tx.exec(`DELETE FROM river_job WHERE id = $1 AND state = 'running'`, id)
	return dropped > 0, err
}
