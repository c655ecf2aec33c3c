package test

import (
	"context"
	"io"
	"os"
	"runtime"
	"testing"
	"time"

	"hawser"
)

func count(folder string) int { return len(must(os.ReadDir("/proc/self/" + folder))) }

func collectUntil(done func() bool) {
	for ; !done(); time.Sleep(time.Millisecond) {
		runtime.GC()
	}
}

func TestIdleConnectionsHoldNoThreads(t *testing.T) {
	const connections = 1000
	if emulated {
		t.Skip("too many connections")
	}
	o := hawser.Options{Transports: transport, Window: 4096}
	listener := listen(t, o)
	threads := count("task")
	var clients []*hawser.Conn
	var reads []<-chan error
	for i := 0; i < connections; i++ {
		a, b := meet(listener, o)
		closeAtEnd(t, a, b)
		clients, reads = append(clients, a), append(reads, background(reading(b)))
	}
	time.Sleep(moment)
	if more := count("task") - threads; more > runtime.GOMAXPROCS(0)+16 {
		t.Errorf("%d blocked reads took %d threads", connections, more)
	}
	for i, a := range clients {
		must(a.Write([]byte{1}))
		check(<-reads[i])
	}
}

func TestLeaksAreFinalized(t *testing.T) {
	listener := listen(t, options)
	a, b := meet(listener, options)
	defer b.Close()
	must(a.Write([]byte("last words")))
	var got []byte
	read := background(func() (err error) { got, err = io.ReadAll(b); return err })
	collectUntil(func() bool { return len(read) > 0 })
	check(<-read)
	equal(t, string(got), "last words")

	pool := must(hawser.NewPool(1, 1))
	must(pool.Take(context.Background()))
	collectUntil(func() bool { return pool.Available() == 1 })

	address := must(options.Listen("tcp", anyPort)).Addr().String()
	collectUntil(func() bool {
		again, err := options.Listen("tcp", address)
		return err == nil && again.Close() == nil
	})
}

func TestCloseReleasesDescriptors(t *testing.T) {
	listener := listen(t, options)
	visit := func() {
		a, b := meet(listener, options)
		check(a.Close())
		check(b.Close())
	}
	visit()
	before := count("fd")
	for i := 0; i < 10; i++ {
		visit()
	}
	collectUntil(func() bool { return count("fd") < before+10 })
}

// With no spin, every turn of this goes to sleep or nearly so. A lost wake-up hangs it.
func TestSleepersAlwaysWake(t *testing.T) {
	o := hawser.Options{Transports: transport, Window: 4096, Spin: -1}
	a, b := meet(listen(t, o), o)
	closeAtEnd(t, a, b)
	go io.Copy(b, b)
	sent := noise(4 << 20)
	if emulated {
		sent = sent[:256<<10]
	}
	go func() { must(a.Write(sent)) }()
	got := make([]byte, len(sent))
	must(io.ReadFull(a, got))
	equal(t, string(got), string(sent))
}
