package hawser

// #include "calls.h"
import "C"

import (
	"io"
	"net"
	"net/netip"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// Conn is a net.Conn that also carries messages. Any number of goroutines may call its methods at once.
type Conn struct {
	in, out       *gate
	local, remote net.Addr
	path          Path
	partial       call // What a ReceiveMessage that timed out was doing. Guarded by in.

	life   sync.Mutex // For the calls that pass no gate.
	handle *C.hawser_connection
	final  Statistics
}

var _ net.Conn = (*Conn)(nil)

func tcpAddress(text *C.char) net.Addr {
	address, _ := netip.ParseAddrPort(C.GoString(text))
	return net.TCPAddrFromAddrPort(address)
}

// newConn owns the handle, even on failure.
func newConn(made unsafe.Pointer) (*Conn, error) {
	handle := (*C.hawser_connection)(made)
	path := C.hawser_connection_path(handle)
	c := &Conn{handle: handle, path: pathOf(path), local: tcpAddress(path.local_address), remote: tcpAddress(path.peer_address)}
	var err error
	if c.in, err = openGate(made, C.go_connection_descriptor(handle, C.HAWSER_RECEIVE)); err == nil {
		if c.out, err = openGate(made, C.go_connection_descriptor(handle, C.HAWSER_SEND)); err != nil {
			c.in.close()
		}
	}
	if err != nil {
		C.hawser_abort(handle)
		C.hawser_connection_free(handle)
		return nil, err
	}
	// Close may wait, and all finalizers share one goroutine.
	runtime.SetFinalizer(c, func(c *Conn) { go c.Close() })
	return c, nil
}

// wrap ends every method, and so keeps the finalizer away until then.
func (c *Conn) wrap(op string, err error) error {
	runtime.KeepAlive(c)
	if err == nil || err == io.EOF {
		return err
	}
	return &net.OpError{Op: op, Net: network, Source: c.local, Addr: c.remote, Err: err}
}

// Read takes the bytes that have come, whatever messages they were sent in. It returns io.EOF at the end.
func (c *Conn) Read(p []byte) (n int, err error) {
	c.in.Lock()
	if len(p) == 0 {
		err = c.in.refused()
	} else if n, err = c.take(call{operation: C.GO_READ, bytes: c.portion(p)}); err == nil && n == 0 {
		err = io.EOF
	}
	c.in.Unlock()
	return n, c.wrap("read", err)
}

// portion keeps a copy short. Go hands the processor of a longer call into C to another thread, and then
// keeps waking to look for more. On TCP, fewer system calls matter more.
func (c *Conn) portion(p []byte) []byte {
	const most = 128 << 10
	if len(p) > most && c.path.Transport != "tcp" {
		return p[:most]
	}
	return p
}

// take runs a call that consumes input. The caller holds c.in.
func (c *Conn) take(what call) (int, error) {
	if err := c.in.run(what); err != nil {
		return 0, err
	}
	c.partial = call{}
	return int(c.in.outcome.size), nil
}

// Write writes all of p, with no other goroutine's bytes in between. After a time-out the first n bytes are
// written and the connection is usable.
func (c *Conn) Write(p []byte) (n int, err error) {
	c.out.Lock()
	err = c.out.refused()
	for err == nil && n < len(p) {
		if err = c.out.run(call{operation: C.GO_WRITE, bytes: c.portion(p[n:])}); err == nil {
			n += int(c.out.outcome.size)
		}
	}
	c.out.Unlock()
	return n, c.wrap("write", err)
}

// Flush waits until the peer's host holds everything sent so far. Nothing needs it in order to go out.
func (c *Conn) Flush() error {
	c.out.Lock()
	defer c.out.Unlock()
	return c.wrap("flush", c.out.run(call{operation: C.GO_FLUSH}))
}

// CloseWrite ends this direction: the peer reads what was sent and then io.EOF. Blocked and later writes
// fail with syscall.EPIPE.
func (c *Conn) CloseWrite() error {
	c.out.refuse(&Error{syscall.EPIPE, "cannot send: this end has closed its direction"})
	c.out.Lock()
	defer c.out.Unlock()
	return c.wrap("close", c.out.once(C.GO_HALF_CLOSE))
}

// Abort ends the connection at once, even during Close. Calls then fail with syscall.ECONNABORTED, and the
// peer's with syscall.ECONNRESET. Close still has to release it.
func (c *Conn) Abort() {
	c.life.Lock()
	defer c.life.Unlock()
	C.hawser_abort(c.handle)
}

// LocalAddr returns the *net.TCPAddr of this end of the TCP connection that carried the hello.
func (c *Conn) LocalAddr() net.Addr { return c.local }

// RemoteAddr returns that of the other end.
func (c *Conn) RemoteAddr() net.Addr { return c.remote }

// SetDeadline sets both deadlines.
func (c *Conn) SetDeadline(t time.Time) error {
	if err := c.SetReadDeadline(t); err != nil {
		return err
	}
	return c.SetWriteDeadline(t)
}

// SetReadDeadline bounds blocked and later calls that read or receive.
func (c *Conn) SetReadDeadline(t time.Time) error { return c.wrap("set", c.in.setDeadline(t)) }

// SetWriteDeadline bounds blocked and later calls that write, send or flush.
func (c *Conn) SetWriteDeadline(t time.Time) error { return c.wrap("set", c.out.setDeadline(t)) }

// Path says which transport carries the connection, and why.
func (c *Conn) Path() Path { return c.path }

// Statistics returns the counts so far, also after Close.
func (c *Conn) Statistics() Statistics {
	c.life.Lock()
	defer c.life.Unlock()
	if c.handle == nil {
		return c.final
	}
	return statisticsOf(c.handle)
}
