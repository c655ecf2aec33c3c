//go:build !race

// The race detector allocates, and takes long to compile net/http.

package test

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"sync/atomic"
	"testing"
)

func TestReadAndWriteDoNotAllocate(t *testing.T) {
	a, b := pair(t)
	go io.Copy(b, b)
	message := make([]byte, 64)
	equal(t, testing.AllocsPerRun(200, func() {
		must(a.Write(message))
		must(io.ReadFull(a, message))
	}), 0)
}

func TestHTTP(t *testing.T) {
	listener := listen(t, options)
	server := http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		must(w.Write(must(io.ReadAll(r.Body))))
	})}
	served := background(func() error { return server.Serve(listener) })
	var dials atomic.Int32
	client := http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dials.Add(1)
			return onTransport(must(options.DialContext(ctx, network, address))), nil
		},
		MaxConnsPerHost: 1,
	}}
	for _, size := range []int{0, 1, 5000, large, 7} {
		response := must(client.Post("http://"+listener.Addr().String(), "", bytes.NewReader(noise(size))))
		equal(t, string(must(io.ReadAll(response.Body))), string(noise(size)))
		check(response.Body.Close())
	}
	equal(t, dials.Load() < 5, true)
	check(server.Shutdown(context.Background()))
	expect(t, <-served, http.ErrServerClosed)
}
