package hawser

// #include "calls.h"
import "C"

import (
	"context"
	"net"
	"unsafe"
)

// Dial connects to "HOST:PORT" and returns a *Conn. The network is "hawser" or, as every connection begins
// as TCP, "tcp"; it does not choose the transport. "tcp4" and "tcp6" dial only addresses of that family.
func Dial(network, address string) (net.Conn, error) { return Options{}.Dial(network, address) }

// DialContext is Dial that gives up when ctx ends. It suits http.Transport.
func DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return Options{}.DialContext(ctx, network, address)
}

// Dial is the function Dial with these options.
func (o Options) Dial(network, address string) (net.Conn, error) {
	return o.DialContext(context.Background(), network, address)
}

// DialContext is the function DialContext with these options.
func (o Options) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	c, err := o.dial(ctx, network, address)
	if err != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Addr: unresolved(address), Err: err}
	}
	return c, nil
}

// dial tries each address in turn and, like package net, reports the first failure.
func (o Options) dial(ctx context.Context, network, address string) (*Conn, error) {
	addresses, first := resolve(ctx, network, address, "127.0.0.1", "::1")
	for _, address := range addresses {
		c, err := connect(ctx, func() (unsafe.Pointer, error) {
			return o.open(address, func(address *C.char, options *C.hawser_options) C.go_outcome {
				return C.go_start_connect(address, options)
			})
		})
		if err == nil || ctx.Err() != nil {
			return c, err
		}
		if first == nil {
			first = err
		}
	}
	return nil, first
}

// unresolved is an address as the caller wrote it.
type unresolved string

func (unresolved) Network() string  { return network }
func (u unresolved) String() string { return string(u) }

// Role says which half of the hello an end speaks. The two ends must differ.
type Role int

const (
	Client Role = C.HAWSER_CLIENT
	Server Role = C.HAWSER_SERVER
)

// Adopt runs the hello on a TCP connection, which it closes even on failure. The peer adopts its end too,
// or is a Listener or a caller of Dial.
func Adopt(ctx context.Context, tcp *net.TCPConn, role Role) (*Conn, error) {
	return Options{}.Adopt(ctx, tcp, role)
}

// Adopt is the function Adopt with these options.
func (o Options) Adopt(ctx context.Context, tcp *net.TCPConn, role Role) (*Conn, error) {
	defer tcp.Close()
	c, err := connect(ctx, func() (made unsafe.Pointer, err error) {
		err = o.with(func(options *C.hawser_options) error {
			socket, err := detach(tcp)
			if err != nil {
				return err
			}
			outcome := C.go_start_adopt(C.int(socket), C.hawser_role(role), options)
			made = outcome.made
			return errorOf(outcome)
		})
		return made, err
	})
	if err != nil {
		return nil, &net.OpError{Op: "adopt", Net: network, Source: tcp.LocalAddr(), Addr: tcp.RemoteAddr(), Err: err}
	}
	return c, nil
}

// detach takes the socket away from Go, whose blocked reads would otherwise steal from the hello.
func detach(tcp *net.TCPConn) (socket int, err error) {
	defer tcp.Close()
	raw, err := tcp.SyscallConn()
	if err != nil {
		return -1, err
	}
	if closed := raw.Control(func(descriptor uintptr) { socket, err = duplicate(descriptor) }); closed != nil {
		return -1, closed
	}
	return socket, err
}

// connect waits for the hawser_connecting that begin makes.
func connect(ctx context.Context, begin func() (unsafe.Pointer, error)) (*Conn, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	made, err := begin()
	if err != nil {
		return nil, err
	}
	connecting := (*C.hawser_connecting)(made)
	defer C.hawser_connecting_free(connecting)
	g, err := openGate(made, C.go_connecting_descriptor(connecting))
	if err != nil {
		return nil, err
	}
	defer g.close()
	if ctx.Done() != nil {
		finished := make(chan struct{})
		defer close(finished)
		go func() {
			select {
			case <-ctx.Done():
				g.refuse(ctx.Err())
			case <-finished:
			}
		}()
	}
	return g.arrival(C.GO_FINISH)
}

// arrival waits for a connection from a listener or a connect.
func (g *gate) arrival(operation C.go_operation) (*Conn, error) {
	g.Lock()
	err := g.run(call{operation: operation})
	made := g.outcome.made
	g.Unlock()
	if err != nil {
		return nil, err
	}
	return newConn(made)
}
