package hawser

// #include "calls.h"
import "C"

import (
	"io"
	"syscall"
	"unsafe"
)

// Error is a failure that the library reported. Connections and listeners wrap it in a *net.OpError.
type Error struct {
	Errno   syscall.Errno
	Message string // The library's sentence, which names the cause.
}

func (e *Error) Error() string   { return e.Message }
func (e *Error) Unwrap() error   { return e.Errno }
func (e *Error) Timeout() bool   { return e.Errno.Timeout() }
func (e *Error) Temporary() bool { return e.Errno.Temporary() }

// Is makes a message that did not fit match io.ErrShortBuffer.
func (e *Error) Is(target error) bool {
	return target == io.ErrShortBuffer && e.Errno == C.HAWSER_BUFFER_TOO_SMALL
}

// errorOf frees the outcome's sentence, so it is called once for each.
func errorOf(outcome C.go_outcome) error {
	if outcome.status == 0 {
		return nil
	}
	defer C.free(unsafe.Pointer(outcome.sentence))
	if outcome.status == C.HAWSER_END_OF_STREAM {
		return io.EOF
	}
	errno := syscall.Errno(outcome.status)
	if outcome.sentence == nil {
		return &Error{errno, errno.Error()}
	}
	return &Error{errno, C.GoString(outcome.sentence)}
}
