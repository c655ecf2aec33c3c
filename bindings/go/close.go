package hawser

// #include "calls.h"
import "C"

import (
	"net"
	"os"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"
)

// How long Close bears a silent peer: more than a round trip and one retransmission. For a second after that
// has run out, each Close that gives up halves it, so a loop over any number of dead connections waits twice
// this at most.
const closePatience = 320 * time.Millisecond

var halvings atomic.Uint32

// Close makes blocked and later calls fail with net.ErrClosed, and waits until the peer's host holds every
// byte. It fails if the peer has vanished, or has closed without reading everything.
//
// If the peer's host is silent for about a third of a second, Close fails with syscall.EINPROGRESS, and the library
// goes on trying for the rest of Options.Linger, or until the program exits.
func (c *Conn) Close() error { return c.close(c.closeWhileHeard) }

// CloseAndWait is Close, but waits for a silent peer too, for up to Options.Linger.
func (c *Conn) CloseAndWait() error {
	return c.close(func() error { return c.closeBy(time.Time{}) })
}

func (c *Conn) closeBy(deadline time.Time) error {
	c.out.file.SetReadDeadline(deadline)
	return c.out.repeat(call{operation: C.GO_CLOSE})
}

func (c *Conn) closeWhileHeard() error {
	const checks = 8
	halved := halvings.Load()
	patience := closePatience >> halved
	signs := C.hawser_signs_of_life(c.handle)
	for silent := 0; silent < checks; silent++ {
		if err := c.closeBy(time.Now().Add(patience / checks)); err != os.ErrDeadlineExceeded {
			return err
		}
		if now := C.hawser_signs_of_life(c.handle); now != signs {
			signs, silent = now, -1
		}
	}
	outcome := c.out.enter(&call{operation: C.GO_CLOSE_IN_BACKGROUND}, C.HAWSER_NO_WAIT)
	if outcome.status != C.HAWSER_WOULD_BLOCK && outcome.status != C.GO_AGAIN {
		return errorOf(outcome)
	}
	// Only a whole wait begins that second, so peers that are merely far cannot prolong it.
	if halvings.CompareAndSwap(halved, halved+1) && halved == 0 {
		time.AfterFunc(time.Second, func() { halvings.Store(0) })
	}
	return &Error{syscall.EINPROGRESS, "the peer is silent, so closing goes on in the background"}
}

// close releases the connection whatever deliver answers.
func (c *Conn) close(deliver func() error) error {
	if !c.out.refuse(net.ErrClosed) {
		return c.wrap("close", net.ErrClosed)
	}
	runtime.SetFinalizer(c, nil)
	c.in.close()
	c.out.Lock()
	err := deliver()
	c.out.Unlock()
	c.out.close()

	c.life.Lock()
	defer c.life.Unlock()
	c.final = statisticsOf(c.handle)
	C.hawser_connection_free(c.handle)
	c.handle = nil
	return c.wrap("close", err)
}
