package test

import (
	"context"
	"io"
	"os"
	"syscall"
	"testing"

	"hawser"
)

func filled(content []byte) *hawser.Buffer {
	buffer := must(hawser.NewBuffer(len(content)))
	must(buffer.WriteAt(content, 0))
	return buffer
}

func contentOf(buffer *hawser.Buffer) string {
	return string(must(io.ReadAll(io.NewSectionReader(buffer, 0, 1<<30))))
}

func expectMessage(t *testing.T, c *hawser.Conn, header string, body []byte) {
	t.Helper()
	gotBody, gotHeader, err := c.ReceiveMessage()
	check(err)
	equal(t, string(gotHeader), header)
	equal(t, string(gotBody), string(body))
}

func TestMessagesKeepBoundariesAndHeaders(t *testing.T) {
	a, b := pair(t)
	go func() {
		check(a.Send([]byte("key"), []byte("value")))
		check(a.Send(nil, nil))
		check(a.Send(nil, []byte("dropped")))
		check(a.Send([]byte("big"), noise(large)))
		check(a.CloseWrite())
	}()
	size, header, err := b.Next()
	check(err)
	equal(t, string(header), "key")
	room := make([]byte, size)
	_, _, err = b.Receive(room[:2])
	expect(t, err, io.ErrShortBuffer)
	n, header, err := b.Receive(room)
	check(err)
	equal(t, string(header)+"="+string(room[:n]), "key=value")
	expectMessage(t, b, "", nil)
	check(b.Discard())
	expectMessage(t, b, "big", noise(large))
	_, _, err = b.Receive(room)
	equal(t, err == io.EOF, true)
	expect(t, b.Send(noise(hawser.MaxHeader+1), nil), syscall.EINVAL)
}

// halfSend leaves a message half sent, with some of it at the peer.
func halfSend(t *testing.T, c *hawser.Conn, body []byte) {
	for before := c.Statistics().BytesSent; c.Statistics().BytesSent == before; {
		c.SetWriteDeadline(soon())
		expect(t, c.Send(nil, body), os.ErrDeadlineExceeded)
	}
	c.SetWriteDeadline(never)
}

func TestHalfDoneMessagesResume(t *testing.T) {
	a, b := pair(t)
	body, room := noise(large), make([]byte, large)
	for _, receive := range []func() error{
		func() (err error) { _, _, err = b.Receive(room); return err },
		func() (err error) { room, _, err = b.ReceiveMessage(); return err },
	} {
		halfSend(t, a, body)
		b.SetReadDeadline(soon())
		expect(t, receive(), os.ErrDeadlineExceeded)
		b.SetReadDeadline(never)
		sent := background(func() error { return a.Send(nil, body) })
		check(receive())
		check(<-sent)
		equal(t, string(room), string(body))
	}
}

func TestAbandonedMessageFailsTheConnection(t *testing.T) {
	a, b := pair(t)
	halfSend(t, a, noise(large))
	expect(t, a.Send(nil, []byte("other")), syscall.ECONNABORTED)
	_, _, err := b.ReceiveMessage()
	expect(t, err, syscall.ECONNRESET)
}

func TestRepeatWithOneChangedByteFails(t *testing.T) {
	a, b := pair(t)
	body := make([]byte, large)
	halfSend(t, a, body)
	body[777] = 1
	sent := background(func() error { return a.Send(nil, body) })
	_, _, err := b.ReceiveMessage()
	expect(t, err, syscall.ECONNRESET)
	expect(t, <-sent, syscall.ECONNABORTED)

	a, b = pair(t)
	halfSend(t, a, noise(large))
	b.SetReadDeadline(soon())
	_, _, err = b.Receive(body)
	expect(t, err, os.ErrDeadlineExceeded)
	b.SetReadDeadline(never)
	body[777]++
	go a.Send(nil, noise(large))
	_, _, err = b.Receive(body)
	expect(t, err, syscall.ECONNABORTED)
}

func TestWithdrawnMessageIsPassedOver(t *testing.T) {
	a, b := pair(t)
	for _, size := range []int{5, 2 * large} {
		halfSend(t, a, noise(large))
		b.SetReadDeadline(soon())
		_, _, err := b.ReceiveMessage()
		expect(t, err, os.ErrDeadlineExceeded)
		b.SetReadDeadline(never)
		check(a.Withdraw())
		body := noise(size)
		sent := background(func() error { return a.Send([]byte("next"), body) })
		expectMessage(t, b, "next", body)
		check(<-sent)
	}
}

// The library interrupts these to give others a turn, with no new edge on the descriptor.
func TestLongCallsLoseNoWakeUp(t *testing.T) {
	if emulated {
		t.Skip("too much data")
	}
	a, b := pair(t)
	body := make([]byte, 40<<20)
	sent := background(func() error { return a.Send(nil, body) })
	n, _, err := b.Receive(make([]byte, len(body)))
	check(err)
	equal(t, n, len(body))
	check(<-sent)
}

func TestBuffers(t *testing.T) {
	a, b := pair(t)
	source, room := filled(noise(large)), must(hawser.NewBuffer(large))
	defer source.Free()
	defer room.Free()
	for !source.Busy() {
		a.SetWriteDeadline(soon())
		expect(t, a.SendBuffer([]byte("withdrawn"), source), os.ErrDeadlineExceeded)
	}
	check(a.Withdraw())
	a.SetWriteDeadline(never)
	check(a.Send([]byte("marker"), nil))
	expectMessage(t, b, "marker", nil)

	sent := blocked(t, func() error { return a.SendBuffer([]byte("block"), source) })
	source.Free()
	n, header, err := b.ReceiveBuffer(room)
	check(err)
	check(<-sent)
	equal(t, n, large)
	equal(t, string(header), "block")
	equal(t, contentOf(room), string(noise(large)))
	expect(t, a.SendBuffer(nil, source), hawser.ErrFreed)
}

func TestFreedBufferNeverDangles(t *testing.T) {
	buffer := filled([]byte("abcdef"))
	part := must(buffer.Slice(2, 3))
	_, err := buffer.Slice(4, 3)
	equal(t, err != nil, true)
	_, err = buffer.WriteAt([]byte("fg"), 5)
	expect(t, err, io.ErrShortWrite)
	buffer.Free()
	buffer.Free()
	expect(t, buffer.Use(func([]byte) { t.Error("lent after Free") }), hawser.ErrFreed)
	check(part.Use(func(bytes []byte) {
		part.Free()
		equal(t, string(bytes), "cde")
	}))
}

func TestPooledReceives(t *testing.T) {
	a, b := pair(t)
	pool := must(hawser.NewPool(large, 1))
	defer pool.Free()
	go func() {
		check(a.Send([]byte("one"), []byte("small")))
		check(a.SendBuffer(nil, filled(noise(large))))
	}()
	one, header, err := b.ReceivePooled(pool)
	check(err)
	equal(t, string(header)+"="+contentOf(one), "one=small")
	equal(t, pool.Available(), 0)

	ctx, cancel := context.WithTimeout(context.Background(), moment)
	defer cancel()
	_, err = pool.Take(ctx)
	expect(t, err, context.DeadlineExceeded)
	var two *hawser.Buffer
	receive := func() (err error) { two, _, err = b.ReceivePooled(pool); return err }
	b.SetReadDeadline(soon())
	expect(t, receive(), os.ErrDeadlineExceeded)
	b.SetReadDeadline(never)
	received := blocked(t, receive)
	one.Free()
	check(<-received)
	equal(t, contentOf(two), string(noise(large)))
	two.Free()
	equal(t, must(pool.Take(context.Background())).Len(), large)
}
