package store

// HasEnded reports whether a run has finished, and reads none of its data.
func (r Reader) HasEnded(owner, id string) (bool, error) {
	var seq int64
	return r.row(`SELECT r.seq FROM runs AS r JOIN `+r.database.rowOf("ended_runs", "e", "r.seq")+` WHERE r.owner = $1 AND r.id = $2`, []any{owner, id}, &seq)
}

// An Asker is what a run keeps of the request to a route that has started it. The run's Event is that request.
type Asker struct {
	Route  string `json:"route"`
	Caller string `json:"caller"` // a hash
	Input  string `json:"input"`  // a hash of what a repeat must have too
	// Ticket is what a caller without a token polls with.
	Ticket string `json:"ticket,omitzero"`
}

// AskerOf is nil unless there is such a run, and a route has started it.
func (r Reader) AskerOf(owner, id string) (*Asker, error) {
	var request Request
	_, err := r.row(`SELECT request FROM runs WHERE owner = $1 AND id = $2`, []any{owner, id}, asJSON{&request})
	return request.Asker, err
}
