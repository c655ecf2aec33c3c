package hawser

// #include "calls.h"
import "C"

import (
	"context"
	"net"
	"runtime"
	"strings"
	"time"
)

// Listener is a net.Listener on one TCP port, behind which each client gets the transport that suits it.
type Listener struct {
	backlog backlog
	address net.Addr
}

// A backlog completes connections ahead of Accept.
type backlog interface {
	accept() (*Conn, error)
	setDeadline(time.Time) error
	release() error
}

type libraryBacklog struct{ *gate }

func (b libraryBacklog) accept() (*Conn, error) { return b.arrival(C.GO_ACCEPT) }

func (b libraryBacklog) release() error {
	if !b.refuse(net.ErrClosed) {
		return net.ErrClosed
	}
	b.close()
	C.hawser_listener_free((*C.hawser_listener)(b.handle))
	return nil
}

// Listen returns a *Listener on ":PORT" or "HOST:PORT". Port 0 picks one. The network is as for Dial.
func Listen(network, address string) (net.Listener, error) { return Options{}.Listen(network, address) }

// Listen is the function Listen with these options.
func (o Options) Listen(network, address string) (net.Listener, error) {
	b, bound, err := o.listen(network, address)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: network, Addr: unresolved(address), Err: err}
	}
	l := &Listener{b, bound}
	runtime.SetFinalizer(l, func(l *Listener) { go l.Close() })
	return l, nil
}

func (o Options) listen(network, address string) (backlog, net.Addr, error) {
	addresses, err := resolve(context.Background(), network, address, "0.0.0.0", "::")
	if err != nil {
		return nil, nil, err
	}
	if network == "tcp6" && strings.HasPrefix(addresses[0], "[::]") {
		return o.listenIPv6Only(addresses[0])
	}
	made, err := o.open(addresses[0], func(address *C.char, options *C.hawser_options) C.go_outcome {
		return C.go_listen(address, options)
	})
	if err != nil {
		return nil, nil, err
	}
	handle := (*C.hawser_listener)(made)
	g, err := openGate(made, C.go_listener_descriptor(handle))
	if err != nil {
		C.hawser_listener_free(handle)
		return nil, nil, err
	}
	return libraryBacklog{g}, tcpAddress(C.hawser_listener_address(handle)), nil
}

// wrap ends every method, and so keeps the finalizer away until then.
func (l *Listener) wrap(op string, err error) error {
	runtime.KeepAlive(l)
	if err == nil {
		return nil
	}
	return &net.OpError{Op: op, Net: network, Addr: l.address, Err: err}
}

// Accept waits for a connection, which is a *Conn.
func (l *Listener) Accept() (net.Conn, error) {
	c, err := l.backlog.accept()
	if err = l.wrap("accept", err); err != nil {
		return nil, err
	}
	return c, nil
}

// Close frees the port, aborts connections not yet accepted, and makes Accept fail with net.ErrClosed.
func (l *Listener) Close() error {
	runtime.SetFinalizer(l, nil)
	return l.wrap("close", l.backlog.release())
}

// Addr returns a *net.TCPAddr, with the port that was picked.
func (l *Listener) Addr() net.Addr { return l.address }

// SetDeadline bounds blocked and later calls of Accept.
func (l *Listener) SetDeadline(t time.Time) error { return l.wrap("set", l.backlog.setDeadline(t)) }
