package test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/net/nettest"
	"hawser"
)

func TestConn(t *testing.T) {
	listener := listen(t, options)
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		a, b := meet(listener, options)
		return a, b, func() { a.Close(); b.Close() }, nil
	})
}

func TestCloseLosesNoByte(t *testing.T) {
	a, b := pair(t)
	sent := noise(window / 2)
	must(a.Write(sent))
	check(a.Close())
	equal(t, string(must(io.ReadAll(b))), string(sent))
	equal(t, a.Statistics().BytesSent, window/2)
	equal(t, b.Statistics().BytesReceived, window/2)
}

func TestCloseUnblocksCalls(t *testing.T) {
	a, _ := pair(t)
	calls := []<-chan error{blocked(t, reading(a)), blocked(t, reading(a)), blocked(t, writing(a, noise(large)))}
	check(a.Close())
	for _, call := range calls {
		expect(t, <-call, net.ErrClosed)
	}
	for _, err := range []error{a.Close(), a.CloseWrite(), a.Flush(), a.Withdraw(), a.SetDeadline(never), reading(a)()} {
		expect(t, err, net.ErrClosed)
	}
	a.Abort()
}

func TestCloseWrite(t *testing.T) {
	a, b := pair(t)
	sent, written := noise(large), 0
	write := blocked(t, func() (err error) { written, err = a.Write(sent); return err })
	check(a.CloseWrite())
	expect(t, <-write, syscall.EPIPE)
	equal(t, string(must(io.ReadAll(b))), string(sent[:written]))
	check(a.SetDeadline(never))
	expect(t, writing(a, sent)(), syscall.EPIPE)
	must(b.Write([]byte("reply")))
	check(b.Flush())
	check(b.Close())
	equal(t, string(must(io.ReadAll(a))), "reply")
}

func TestWriteCountsWhatLeftBeforeItsDeadline(t *testing.T) {
	a, b := pair(t)
	sent := noise(large)
	a.SetWriteDeadline(soon())
	n, err := a.Write(sent)
	expect(t, err, os.ErrDeadlineExceeded)
	equal(t, err.(*net.OpError).Timeout(), true)
	a.SetWriteDeadline(never)
	go func() { must(a.Write(sent[n:])); check(a.CloseWrite()) }()
	equal(t, string(must(io.ReadAll(b))), string(sent))
}

func TestDeadlineIsLiftedWhileBlocked(t *testing.T) {
	a, b := pair(t)
	a.SetReadDeadline(soon().Add(30 * moment))
	read := blocked(t, reading(a))
	a.SetReadDeadline(never)
	b.SetReadDeadline(soon().Add(30 * moment))
	expect(t, reading(b)(), os.ErrDeadlineExceeded)
	must(b.Write([]byte{1}))
	check(<-read)
}

func TestConcurrentWritesDoNotInterleave(t *testing.T) {
	a, b := pair(t)
	for letter := byte(0); letter < 4; letter++ {
		go writing(a, bytes.Repeat([]byte{letter}, 3*window))()
	}
	for block, i := make([]byte, 3*window), 0; i < 4; i++ {
		must(io.ReadFull(b, block))
		equal(t, bytes.Count(block, block[:1]), len(block))
	}
}

func TestAbortGivesErrnoAndSentence(t *testing.T) {
	a, b := pair(t)
	ours, theirs := blocked(t, reading(a)), blocked(t, reading(b))
	a.Abort()
	expect(t, <-theirs, syscall.ECONNRESET)
	err := <-ours
	expect(t, err, syscall.ECONNABORTED)
	var cause *hawser.Error
	equal(t, errors.As(err, &cause) && strings.Contains(cause.Message, "aborted at this end"), true)
	equal(t, err.(*net.OpError).Op, "read")
	equal(t, err.(*net.OpError).Timeout(), false)
}
