// Package test uses the binding as a program would. HAWSER_TEST_TRANSPORT, HAWSER_TEST_HOST and
// HAWSER_TEST_EMULATED mean what they do to the conformance suite.
package test

import (
	"errors"
	"math/rand"
	"net"
	"os"
	"testing"
	"time"

	"hawser"
)

func setting(name, otherwise string) string {
	if value := os.Getenv("HAWSER_TEST_" + name); value != "" {
		return value
	}
	return otherwise
}

var (
	transport = setting("TRANSPORT", "shm")
	anyPort   = net.JoinHostPort(setting("HOST", "127.0.0.1"), "0")
	emulated  = setting("EMULATED", "0") == "1"
	options   = hawser.Options{Transports: transport, Window: window}
)

const (
	window = 64 << 10
	large  = 16*window + 1
	moment = 30 * time.Millisecond
)

// check panics, so that any goroutine may use it and the trace shows where.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func expect(t *testing.T, err, wanted error) {
	t.Helper()
	if !errors.Is(err, wanted) {
		t.Fatalf("got the error %v, not %v", err, wanted)
	}
}

func equal[T comparable](t *testing.T, got, wanted T) {
	t.Helper()
	if got != wanted {
		t.Fatalf("got %.200v, not %.200v", got, wanted)
	}
}

func onTransport(c net.Conn) *hawser.Conn {
	conn := c.(*hawser.Conn)
	if conn.Path().Transport != transport {
		panic("the connection is on " + conn.Path().String())
	}
	return conn
}

func listen(t *testing.T, o hawser.Options) net.Listener {
	listener := must(o.Listen("tcp", anyPort))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func meet(listener net.Listener, o hawser.Options) (client, server *hawser.Conn) {
	return onTransport(must(o.Dial("tcp", listener.Addr().String()))), onTransport(must(listener.Accept()))
}

func closeAtEnd(t *testing.T, a, b net.Conn) {
	t.Cleanup(func() {
		a.Close()
		b.Close()
	})
}

func pair(t *testing.T) (client, server *hawser.Conn) {
	client, server = meet(listen(t, options), options)
	closeAtEnd(t, client, server)
	return client, server
}

func noise(size int) []byte {
	bytes := make([]byte, size)
	rand.New(rand.NewSource(int64(size))).Read(bytes)
	return bytes
}

func background(f func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- f() }()
	return result
}

// blocked starts a call, and checks that it has not returned a moment later.
func blocked(t *testing.T, f func() error) <-chan error {
	t.Helper()
	result := background(f)
	select {
	case err := <-result:
		t.Fatalf("the call did not block, and gave %v", err)
	case <-time.After(moment):
	}
	return result
}

func reading(c net.Conn) func() error {
	return func() error { _, err := c.Read(make([]byte, 1)); return err }
}

func writing(c net.Conn, bytes []byte) func() error {
	return func() error { _, err := c.Write(bytes); return err }
}

func soon() time.Time { return time.Now().Add(moment) }

var never time.Time
