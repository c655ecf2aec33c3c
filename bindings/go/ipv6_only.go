package hawser

// #include <sys/socket.h>
// #include "calls.h"
import "C"

import (
	"context"
	"io"
	"net"
	"syscall"
	"time"
)

const defaultBacklog = 128

// ipv6Only is the backlog of the wildcard address of "tcp6". The library's socket would take IPv4 there as
// well, so package net listens, and the library adopts each client.
type ipv6Only struct {
	tcp    net.Listener
	cancel context.CancelFunc
	// A byte on this pipe precedes each value on ready. Unlike a channel, a pipe has deadlines.
	announce, await net.Conn
	ready           chan accepted
}

type accepted struct {
	conn *Conn
	err  error
}

func (o Options) listenIPv6Only(address string) (backlog, net.Addr, error) {
	if err := o.with(func(*C.hawser_options) error { return nil }); err != nil {
		return nil, nil, err
	}
	config := net.ListenConfig{KeepAlive: -1}
	if o.ReusePort {
		config.Control = reusePort
	}
	tcp, err := config.Listen(context.Background(), "tcp6", address)
	if err != nil {
		return nil, nil, cause(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	b := &ipv6Only{tcp: tcp, cancel: cancel, ready: make(chan accepted)}
	b.announce, b.await = net.Pipe()
	go b.serve(ctx, o)
	return b, tcp.Addr(), nil
}

func reusePort(_, _ string, raw syscall.RawConn) (err error) {
	raw.Control(func(socket uintptr) { err = syscall.SetsockoptInt(int(socket), C.SOL_SOCKET, C.SO_REUSEPORT, 1) })
	return err
}

func (b *ipv6Only) serve(ctx context.Context, o Options) {
	if o.Backlog == 0 {
		o.Backlog = defaultBacklog
	}
	for slots := make(chan struct{}, o.Backlog); ctx.Err() == nil; {
		slots <- struct{}{}
		tcp, err := b.tcp.Accept()
		if err != nil {
			b.offer(accepted{err: cause(err)})
			<-slots
			continue
		}
		go func() {
			if c, err := o.Adopt(ctx, tcp.(*net.TCPConn), Server); err == nil && !b.offer(accepted{conn: c}) {
				c.Abort()
				c.Close()
			}
			<-slots
		}()
	}
}

// offer waits for a call of accept, and returns false if the listener closes first.
func (b *ipv6Only) offer(next accepted) bool {
	_, err := b.announce.Write([]byte{0})
	if err == nil {
		b.ready <- next
	}
	return err == nil
}

func (b *ipv6Only) accept() (*Conn, error) {
	if _, err := b.await.Read(make([]byte, 1)); err != nil {
		return nil, cause(err)
	}
	next := <-b.ready
	return next.conn, next.err
}

func (b *ipv6Only) setDeadline(t time.Time) error { return cause(b.await.SetReadDeadline(t)) }

func (b *ipv6Only) release() error {
	b.cancel()
	b.await.Close()
	return cause(b.tcp.Close())
}

// cause leaves the wrapping of an error to the Listener.
func cause(err error) error {
	if wrapped, ok := err.(*net.OpError); ok {
		return wrapped.Err
	}
	if err == io.ErrClosedPipe {
		return net.ErrClosed
	}
	return err
}
