// Package refusal is for errors that are the caller's to mend, as opposed to faults of the service.
package refusal

import (
	"fmt"
	"net/http"
)

// An Error is a refusal and the HTTP status that stands for it.
type Error struct {
	Status  int
	Message string
}

func (e *Error) Error() string { return e.Message }

// New refuses with any status.
func New(status int, format string, args ...any) error {
	return &Error{status, fmt.Sprintf(format, args...)}
}

// Forbidden refuses for lack of a right.
func Forbidden(format string, args ...any) error { return New(http.StatusForbidden, format, args...) }

// NotFound refuses for lack of the thing named.
func NotFound(format string, args ...any) error { return New(http.StatusNotFound, format, args...) }

// Conflict refuses because of the present state of things.
func Conflict(format string, args ...any) error { return New(http.StatusConflict, format, args...) }

// Invalid refuses input that is wrong in itself.
func Invalid(format string, args ...any) error {
	return New(http.StatusUnprocessableEntity, format, args...)
}

// TooLarge refuses input that is past a limit.
func TooLarge(format string, args ...any) error {
	return New(http.StatusRequestEntityTooLarge, format, args...)
}
