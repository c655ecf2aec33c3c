package hawser

// #include "calls.h"
import "C"

import (
	"net"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// A call is the arguments of one operation.
type call struct {
	operation     C.go_operation
	bytes, header []byte
	memory        unsafe.Pointer // A hawser_buffer or a hawser_pool.
	progress      C.hawser_progress
}

// A gate admits one goroutine at a time to one direction of a connection, a listener or a connect, and does
// its waiting. The deadline is that of a file in Go's poller.
type gate struct {
	sync.Mutex // Held around run, across all the calls that must stay together.
	handle     unsafe.Pointer
	file       *os.File
	raw        syscall.RawConn
	pace       pace

	// These pass through fields, so that no call allocates a closure.
	attempt  func(descriptor uintptr) bool
	call     call
	timeout  C.hawser_timeout
	progress C.hawser_progress // Of the last call.
	outcome  C.go_outcome

	control sync.Mutex // Keeps a new deadline from undoing a refusal.
	refusal atomic.Pointer[error]
}

// duplicate returns a descriptor of the caller's own, which is none of the standard three.
func duplicate(descriptor uintptr) (int, error) {
	copied, _, errno := syscall.Syscall(syscall.SYS_FCNTL, descriptor, syscall.F_DUPFD_CLOEXEC, 3)
	if errno != 0 {
		return -1, os.NewSyscallError("fcntl", errno)
	}
	return int(copied), nil
}

// watch hands a descriptor to Go's poller, and closes it if that fails.
func watch(descriptor int) (*os.File, syscall.RawConn, error) {
	err := os.NewSyscallError("fcntl", syscall.SetNonblock(descriptor, true))
	file := os.NewFile(uintptr(descriptor), "hawser")
	if err == nil {
		err = file.SetReadDeadline(time.Time{}) // Fails if the poller did not take it.
	}
	if err != nil {
		file.Close()
		return nil, nil, err
	}
	raw, err := file.SyscallConn()
	return file, raw, err
}

func openGate(handle unsafe.Pointer, descriptor C.go_outcome) (*gate, error) {
	if err := errorOf(descriptor); err != nil {
		return nil, err
	}
	copied, err := duplicate(uintptr(descriptor.size))
	if err != nil {
		return nil, err
	}
	g := &gate{handle: handle}
	g.attempt = g.attemptCall
	g.file, g.raw, err = watch(copied)
	return g, err
}

func first(bytes []byte) *C.char {
	if len(bytes) == 0 {
		return nil
	}
	return (*C.char)(unsafe.Pointer(&bytes[0]))
}

// attemptCall returns false to sleep until the descriptor's next edge. The poller forgets old edges before
// the first attempt and never after one, so none is lost.
func (g *gate) attemptCall(uintptr) bool {
	g.outcome = g.enter(&g.call, g.timeout)
	return g.outcome.status != C.HAWSER_WOULD_BLOCK
}

func (g *gate) enter(c *call, timeout C.hawser_timeout) C.go_outcome {
	return C.go_attempt(c.operation, C.uintptr_t(uintptr(g.handle)), timeout, &g.progress,
		first(c.bytes), C.size_t(len(c.bytes)), first(c.header), C.size_t(len(c.header)),
		C.uintptr_t(uintptr(c.memory)))
}

// run repeats a call until it has an answer, the deadline passes or the gate refuses. The caller holds the
// lock, and on success finds the results in g.outcome.
func (g *gate) run(c call) error {
	if err := g.refused(); err != nil {
		return err
	}
	err := g.repeat(c)
	if err == os.ErrDeadlineExceeded && g.refused() != nil {
		return g.refused()
	}
	return err
}

// repeat takes one turn, then lets other goroutines run, and only then polls and sleeps.
func (g *gate) repeat(c call) error {
	g.call, g.progress, g.timeout = c, c.progress, C.HAWSER_ONE_TURN
	err := g.raw.Read(g.attempt)
	for turn := 0; err == nil && g.outcome.status == C.GO_AGAIN; turn++ {
		if turn == 0 {
			g.pace.beginWait()
		}
		g.pace.giveWay()
		g.timeout = g.pace.timeout(turn)
		err = g.raw.Read(g.attempt)
	}
	g.call = call{}
	if err != nil {
		return err
	}
	if g.outcome.status != 0 {
		return errorOf(g.outcome)
	}
	g.pace.spend(len(c.bytes))
	return nil
}

// once makes a call that never waits, whatever the deadline. The caller holds the lock.
func (g *gate) once(operation C.go_operation) error {
	if g.refused() == net.ErrClosed {
		return net.ErrClosed
	}
	return errorOf(g.enter(&call{operation: operation}, C.HAWSER_NO_WAIT))
}

// runResumable is run for a message in the program's memory. If it stops half way, a later call can resume it.
func (g *gate) runResumable(c call, suspend C.go_operation) error {
	g.progress = C.hawser_progress{}
	err := g.run(c)
	if err != nil && g.progress.begun {
		c.operation = suspend
		g.enter(&c, C.HAWSER_NO_WAIT)
	}
	return err
}

func (g *gate) refused() error {
	if reason := g.refusal.Load(); reason != nil {
		return *reason
	}
	return nil
}

// refuse makes the present call and all later ones fail. It returns false if the gate was closed already.
func (g *gate) refuse(reason error) bool {
	g.control.Lock()
	defer g.control.Unlock()
	if g.refused() == net.ErrClosed {
		return false
	}
	g.refusal.Store(&reason)
	g.file.SetReadDeadline(time.Unix(1, 0))
	return true
}

func (g *gate) setDeadline(deadline time.Time) error {
	g.control.Lock()
	defer g.control.Unlock()
	switch g.refused() {
	case nil:
		return g.file.SetReadDeadline(deadline)
	case net.ErrClosed:
		return net.ErrClosed
	}
	return nil
}

// close returns once no call uses the handle, or ever will.
func (g *gate) close() {
	g.refuse(net.ErrClosed)
	g.Lock()
	defer g.Unlock()
	g.file.Close()
}
