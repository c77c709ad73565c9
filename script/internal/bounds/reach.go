package bounds

// A Reach is the part of a value that a script's text shows it can read. An engine
// that must copy values copies only that part.
type Reach struct {
	Whole   bool
	Members map[string]*Reach // unless Whole
}

// Everything reaches all of a value. It must not be changed.
var Everything = &Reach{Whole: true}

// Member records that the script reads a member, and returns its reach.
func (r *Reach) Member(key string) *Reach {
	if r.Members[key] == nil {
		if r.Members == nil {
			r.Members = map[string]*Reach{}
		}
		r.Members[key] = &Reach{}
	}
	return r.Members[key]
}
