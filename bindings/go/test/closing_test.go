package test

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"sync"
	"syscall"
	"testing"
	"time"

	"hawser"
)

// A relay forwards TCP connections. Nothing passes while its lock is held, as if the network were down.
type relay struct {
	sync.RWMutex
	address string
}

func (r *relay) forward(to, from net.Conn) {
	defer to.Close()
	room := make([]byte, 16<<10)
	for {
		n, err := from.Read(room)
		r.RLock()
		to.Write(room[:n])
		r.RUnlock()
		if err != nil {
			return
		}
	}
}

var overTCP = hawser.Options{Transports: "tcp"}

func relayTo(t *testing.T, server net.Listener) *relay {
	if transport != "tcp" {
		t.Skip("only TCP passes through a relay")
	}
	front := must(net.Listen("tcp", anyPort))
	t.Cleanup(func() { front.Close() })
	r := &relay{address: front.Addr().String()}
	go func() {
		for client, err := front.Accept(); err == nil; client, err = front.Accept() {
			back := must(net.Dial("tcp", server.Addr().String()))
			go r.forward(back, client)
			go r.forward(client, back)
		}
	}()
	return r
}

func TestShutdownKeepsItsContextWithUnreachableClients(t *testing.T) {
	listener := listen(t, overTCP)
	r := relayTo(t, listener)
	server := &http.Server{Handler: http.NotFoundHandler()}
	go server.Serve(listener)
	var clients []*bufio.Reader
	for len(clients) < 8 {
		client := onTransport(must(overTCP.Dial("tcp", r.address)))
		t.Cleanup(func() { client.Close() })
		must(io.WriteString(client, "GET / HTTP/1.1\r\nHost: server\r\n\r\n"))
		reader := bufio.NewReader(client)
		must(io.ReadAll(must(http.ReadResponse(reader, nil)).Body))
		clients = append(clients, reader)
	}
	r.Lock()
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	err, overrun := server.Shutdown(ctx), ctx.Err()
	r.Unlock()
	check(err)
	check(overrun)
	for _, client := range clients {
		_, err := client.ReadByte()
		expect(t, err, io.EOF)
	}
}

func TestCloseRegainsItsPatienceWhileSlowPeersKeepClosing(t *testing.T) {
	listener := listen(t, overTCP)
	r := relayTo(t, listener)
	closeAfterSilence := func(silence time.Duration) error {
		a, b := onTransport(must(overTCP.Dial("tcp", r.address))), onTransport(must(listener.Accept()))
		closeAtEnd(t, a, b)
		r.Lock()
		must(a.Write([]byte("last words")))
		if silence == 0 {
			defer r.Unlock()
		} else {
			time.AfterFunc(silence, r.Unlock)
		}
		return a.Close()
	}
	for dead := 0; dead < 10; dead++ {
		expect(t, closeAfterSilence(0), syscall.EINPROGRESS)
	}
	for begun := time.Now(); closeAfterSilence(20*time.Millisecond) != nil; {
		if time.Since(begun) > 10*time.Second {
			t.Fatal("every Close still gives up")
		}
	}
}

func TestCloseSaysSoAndGoesOnWhenThePeerIsSilent(t *testing.T) {
	listener := listen(t, overTCP)
	r := relayTo(t, listener)
	for _, waits := range []bool{false, true} {
		a, b := onTransport(must(overTCP.Dial("tcp", r.address))), onTransport(must(listener.Accept()))
		closeAtEnd(t, a, b)
		r.Lock()
		must(a.Write([]byte("last words")))
		if waits {
			time.AfterFunc(time.Second, r.Unlock)
			check(a.CloseAndWait())
		} else {
			err := a.Close()
			r.Unlock()
			expect(t, err, syscall.EINPROGRESS)
		}
		equal(t, string(must(io.ReadAll(b))), "last words")
	}
}
