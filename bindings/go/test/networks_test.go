package test

import (
	"errors"
	"fmt"
	"net"
	"syscall"
	"testing"

	"hawser"
)

func needLoopback(t *testing.T) {
	if transport == "rdma" {
		t.Skip("loopback addresses have no RDMA device")
	}
}

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

func reaches(t *testing.T, network, host string, listener net.Listener, ip string) {
	t.Helper()
	a := onTransport(must(options.Dial(network, fmt.Sprint(host, portOf(listener)))))
	b := onTransport(must(listener.Accept()))
	closeAtEnd(t, a, b)
	equal(t, b.RemoteAddr().(*net.TCPAddr).IP.String(), ip)
	must(a.Write([]byte{1}))
	check(reading(b)())
}

func TestDialKeepsToItsFamily(t *testing.T) {
	needLoopback(t)
	both := must(options.Listen("tcp", ":0"))
	defer both.Close()
	for _, host := range []string{"", ":", "*:", "[::]:", "0.0.0.0:", "127.0.0.1:", "localhost:"} {
		reaches(t, "tcp4", host, both, "127.0.0.1")
	}
	for _, host := range []string{"", ":", "*:", "[::]:", "[::1]:"} {
		reaches(t, "tcp6", host, both, "::1")
	}
}

// Whether localhost has an IPv6 address depends on the machine, so package net says what is right.
func TestAddressesAsInPackageNet(t *testing.T) {
	for _, network := range []string{"tcp4", "tcp6"} {
		for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "127.0.0.1:0", "[::1]:0", "[::ffff:127.0.0.1]:0", "localhost:0"} {
			if theirs, err := net.Listen(network, address); err == nil {
				ours := must(options.Listen(network, address))
				equal(t, ours.Addr().(*net.TCPAddr).IP.String(), theirs.Addr().(*net.TCPAddr).IP.String())
				check(ours.Close())
				check(theirs.Close())
			} else if errors.As(err, new(*net.AddrError)) {
				_, err = options.Listen(network, address)
				equal(t, errors.As(err, new(*net.AddrError)), true)
				_, err = options.Dial(network, address)
				equal(t, errors.As(err, new(*net.AddrError)), true)
			}
		}
	}
}

func TestWildcardsKeepToTheirFamily(t *testing.T) {
	needLoopback(t)
	// A port that is free in both families.
	both := must(options.Listen("tcp", ":0"))
	address := fmt.Sprint(":", portOf(both))
	check(both.Close())

	six := must(options.Listen("tcp6", address))
	defer six.Close()
	_, err := options.Dial("tcp4", address)
	expect(t, err, syscall.ECONNREFUSED)
	four := must(options.Listen("tcp4", address))
	defer four.Close()
	reaches(t, "tcp", "127.0.0.1:", four, "127.0.0.1")
	reaches(t, "tcp", "[::1]:", six, "::1")
	check(six.Close())
	_, err = options.Dial("tcp6", address)
	expect(t, err, syscall.ECONNREFUSED)
}

func TestIPv6WildcardIsLikeAnyListener(t *testing.T) {
	needLoopback(t)
	_, err := hawser.Options{Window: 1}.Listen("tcp6", ":0")
	expect(t, err, syscall.EINVAL)
	o := options
	o.ReusePort, o.Backlog = true, 2
	listener := must(o.Listen("tcp6", ":0"))
	address := listener.Addr().String()
	check(must(o.Listen("tcp6", address)).Close())
	_, err = options.Listen("tcp6", address)
	expect(t, err, syscall.EADDRINUSE)

	silent := must(net.Dial("tcp6", address))
	defer silent.Close()
	for i := 0; i < 3; i++ {
		reaches(t, "tcp6", ":", listener, "::1")
	}
	unaccepted := onTransport(must(options.Dial("tcp6", address)))
	defer unaccepted.Close()
	check(listener.Close())
	expect(t, reading(unaccepted)(), syscall.ECONNRESET)

	acceptEnds(t, must(options.Listen("tcp6", ":0")).(*hawser.Listener))
}
