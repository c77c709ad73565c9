// Package refusal is for errors that are the caller's to mend or to wait out, as opposed to faults of the service.
package refusal

import (
	"errors"
	"fmt"
)

// A Kind says why something was refused. Only the API knows which HTTP status stands for each.
type Kind uint8

// The kinds.
const (
	None            Kind = iota // the error is no refusal
	Invalid                     // the input is wrong in itself
	Malformed                   // the request cannot be read
	Unauthenticated             // it is not known who asks
	Forbidden                   // a right is lacking
	NotFound                    // the thing named is not there
	WrongMethod                 // the thing named cannot be asked that
	Conflict                    // the present state of things does not allow it
	Stale                       // the thing has changed since the caller read it
	TooLarge                    // the input is past a limit
	TooSlow                     // the input did not arrive in time
	Unsupported                 // the input is in a format that is not read
	Busy                        // there is no room for it now
	Unavailable                 // something that it needs is away
)

// An Error is a refusal.
type Error struct {
	Kind    Kind
	Message string
}

func (e *Error) Error() string { return e.Message }

// Errorf returns a refusal of this kind.
func (k Kind) Errorf(format string, args ...any) error {
	return &Error{k, fmt.Sprintf(format, args...)}
}

// KindOf is the kind of the refusal in err's chain, or None.
func KindOf(err error) Kind {
	if refused, ok := errors.AsType[*Error](err); ok {
		return refused.Kind
	}
	return None
}
