package test

import (
	"context"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"hawser"
)

func TestAddressesAndPath(t *testing.T) {
	listener := listen(t, options)
	a, b := meet(listener, options)
	closeAtEnd(t, a, b)
	equal(t, a.RemoteAddr().(*net.TCPAddr).String(), listener.Addr().String())
	equal(t, a.LocalAddr().String(), b.RemoteAddr().String())
	equal(t, a.Path().SendWindow, window)
	equal(t, strings.HasPrefix(a.Path().String(), transport), true)
}

func TestEveryOptionIsUnderstood(t *testing.T) {
	o := hawser.Options{
		Transports: transport, Window: 8192, QueueDepth: 64, MaxMessage: 1000, ConnectTimeout: time.Minute,
		KeepAlive: -1, Linger: time.Second, Spin: -1, TypeOfService: 32, MustPin: true, AllowBypass: true,
		Domain: must(hawser.NewDomain()), Backlog: 4, ReusePort: true,
	}
	listener := listen(t, o)
	a, b := meet(listener, o)
	closeAtEnd(t, a, b)
	expect(t, a.Send(nil, noise(1001)), syscall.EMSGSIZE)

	o.Transports, o.Device, o.RemoteDevice, o.NoRDMACM = "tcp", "mlx5_0", "mlx5_0:1", true
	o.SourceAddress = listener.Addr().(*net.TCPAddr).IP.String()
	check(must(o.Listen("hawser", listener.Addr().String())).Close())
}

func TestBadArguments(t *testing.T) {
	_, err := hawser.Options{Window: 1}.Listen("tcp", anyPort)
	expect(t, err, syscall.EINVAL)
	equal(t, strings.Contains(err.Error(), "window"), true)
	_, err = hawser.Listen("tcp", anyPort+"\x00")
	expect(t, err, syscall.EINVAL)
	_, err = hawser.Listen("udp", anyPort)
	expect(t, err, net.UnknownNetworkError("udp"))

	listener := listen(t, options)
	_, err = hawser.Listen("tcp", listener.Addr().String())
	expect(t, err, syscall.EADDRINUSE)
	check(listener.Close())
	c, err := hawser.Dial("tcp", listener.Addr().String())
	expect(t, err, syscall.ECONNREFUSED)
	equal(t, c == nil, true)
}

func TestDialEndsWithItsContext(t *testing.T) {
	silent := must(net.Listen("tcp", anyPort))
	defer silent.Close()
	ctx, cancel := context.WithCancel(context.Background())
	dial := blocked(t, func() error { _, err := hawser.DialContext(ctx, "tcp", silent.Addr().String()); return err })
	cancel()
	expect(t, <-dial, context.Canceled)

	ctx, cancel = context.WithTimeout(context.Background(), moment)
	defer cancel()
	_, err := hawser.DialContext(ctx, "tcp", silent.Addr().String())
	equal(t, err.(net.Error).Timeout(), true)
	_, err = hawser.Options{ConnectTimeout: moment}.Dial("tcp", silent.Addr().String())
	equal(t, err.(net.Error).Timeout(), true)
}

func TestAcceptEndsWithDeadlineOrClose(t *testing.T) {
	acceptEnds(t, listen(t, options).(*hawser.Listener))
}

func acceptEnds(t *testing.T, listener *hawser.Listener) {
	t.Helper()
	accept := func() error { _, err := listener.Accept(); return err }
	listener.SetDeadline(soon())
	expect(t, accept(), os.ErrDeadlineExceeded)
	listener.SetDeadline(never)
	one, other := blocked(t, accept), blocked(t, accept)
	check(listener.Close())
	expect(t, <-one, net.ErrClosed)
	expect(t, <-other, net.ErrClosed)
	expect(t, listener.Close(), net.ErrClosed)
}

func TestAdopt(t *testing.T) {
	listener := must(net.Listen("tcp", anyPort))
	defer listener.Close()
	tcp := must(net.Dial("tcp", listener.Addr().String())).(*net.TCPConn)
	served := background(func() error {
		b := onTransport(must(options.Adopt(context.Background(), must(listener.Accept()).(*net.TCPConn), hawser.Server)))
		must(b.Write([]byte("adopted")))
		return b.Close()
	})
	a := onTransport(must(hawser.Adopt(context.Background(), tcp, hawser.Client)))
	defer a.Close()
	equal(t, string(must(io.ReadAll(a))), "adopted")
	check(<-served)
	_, err := hawser.Adopt(context.Background(), tcp, hawser.Client)
	expect(t, err, net.ErrClosed)
}

func TestRDMAPorts(t *testing.T) {
	ports := must(hawser.RDMAPorts())
	if transport != "rdma" {
		t.Skip("this run may have no device")
	}
	a, _ := pair(t)
	for _, port := range ports {
		for _, address := range port.Addresses {
			if address.String() == a.LocalAddr().(*net.TCPAddr).IP.String() {
				equal(t, port.Device, a.Path().Device)
				equal(t, port.Active, true)
				must(net.InterfaceByName(port.Interfaces[0]))
				return
			}
		}
	}
	t.Fatalf("%v is not among %v", a.LocalAddr(), ports)
}
