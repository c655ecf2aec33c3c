package hawser

// #include "calls.h"
import "C"

import (
	"net"
	"runtime"
	"time"
)

// Listener is a net.Listener on one TCP port, behind which each client gets the transport that suits it.
type Listener struct {
	gate    *gate
	address net.Addr
}

// Listen returns a *Listener on ":PORT" or "HOST:PORT". Port 0 picks one. The network is as for Dial.
func Listen(network, address string) (net.Listener, error) { return Options{}.Listen(network, address) }

// Listen is the function Listen with these options.
func (o Options) Listen(network, address string) (net.Listener, error) {
	made, err := o.open(network, address, func(address *C.char, options *C.hawser_options) C.go_outcome {
		return C.go_listen(address, options)
	})
	if err == nil {
		handle := (*C.hawser_listener)(made)
		l := &Listener{address: tcpAddress(C.hawser_listener_address(handle))}
		if l.gate, err = openGate(made, C.go_listener_descriptor(handle)); err == nil {
			runtime.SetFinalizer(l, func(l *Listener) { go l.Close() })
			return l, nil
		}
		C.hawser_listener_free(handle)
	}
	return nil, &net.OpError{Op: "listen", Net: network, Addr: unresolved(address), Err: err}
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
	c, err := l.gate.arrival(C.GO_ACCEPT)
	if err = l.wrap("accept", err); err != nil {
		return nil, err
	}
	return c, nil
}

// Close frees the port, aborts connections not yet accepted, and makes Accept fail with net.ErrClosed.
func (l *Listener) Close() error {
	if !l.gate.refuse(net.ErrClosed) {
		return l.wrap("close", net.ErrClosed)
	}
	runtime.SetFinalizer(l, nil)
	l.gate.close()
	C.hawser_listener_free((*C.hawser_listener)(l.gate.handle))
	return nil
}

// Addr returns a *net.TCPAddr, with the port that was picked.
func (l *Listener) Addr() net.Addr { return l.address }

// SetDeadline bounds blocked and later calls of Accept.
func (l *Listener) SetDeadline(t time.Time) error { return l.wrap("set", l.gate.setDeadline(t)) }
