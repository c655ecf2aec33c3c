package hawser

// #include "calls.h"
import "C"

import (
	"errors"
	"syscall"
)

// MaxHeader is the most bytes that a message's header may have.
const MaxHeader = C.HAWSER_MAX_HEADER

// Send sends one message, with a header that may be nil.
//
// A message larger than Path.MaxInPlace may be half sent when the deadline passes. Set a new deadline and
// repeat the call with the same, unchanged slices, and it resumes, or Withdraw. Sending anything else first
// fails the connection, so that the peer never takes a part for the whole.
func (c *Conn) Send(header, body []byte) error {
	return c.send(call{operation: C.GO_SEND, header: header, bytes: body})
}

// SendBuffer sends a Buffer as one message. One larger than the peer's window waits for the receiver to
// name a destination, and lands there. After a time-out that send goes on, and the Buffer is Busy: repeat
// the call, or Withdraw.
func (c *Conn) SendBuffer(header []byte, body *Buffer) error {
	if err := body.hold(); err != nil {
		return c.wrap("send", err)
	}
	defer body.release()
	return c.send(call{operation: C.GO_SEND_BUFFER, header: header, memory: body.handle})
}

func (c *Conn) send(what call) error {
	c.out.Lock()
	defer c.out.Unlock()
	return c.wrap("send", c.out.runResumable(what, C.GO_SUSPEND_SEND))
}

// Withdraw takes back a Send or SendBuffer that timed out half done. It fails with syscall.EINPROGRESS once
// the receiver has named a destination for a Buffer.
func (c *Conn) Withdraw() error {
	c.out.Lock()
	defer c.out.Unlock()
	return c.wrap("withdraw", c.out.once(C.GO_WITHDRAW))
}

// header copies that of the current message. The caller holds c.in, and its last call succeeded.
func (c *Conn) header() []byte {
	header := C.go_header((*C.hawser_connection)(c.in.handle))
	if header.size == 0 {
		return nil
	}
	return C.GoBytes(header.made, C.int(header.size))
}

// Next waits for a message and describes it without taking it. If its sender withdraws it after all, the
// call that would have taken it fails with syscall.ECANCELED.
func (c *Conn) Next() (size int, header []byte, err error) {
	c.in.Lock()
	defer c.in.Unlock()
	if err := c.in.run(call{operation: C.GO_NEXT}); err != nil {
		return 0, nil, c.wrap("receive", err)
	}
	return int(c.in.outcome.size), c.header(), c.wrap("receive", nil)
}

// Receive takes the next message into p. One that does not fit gives io.ErrShortBuffer and stays.
//
// A large message may be half received when the deadline passes. Repeat the call with the same, unchanged
// slice, or Discard. Receiving in any other way first fails the connection.
func (c *Conn) Receive(p []byte) (n int, header []byte, err error) {
	return c.receive(call{operation: C.GO_RECEIVE, bytes: p})
}

// ReceiveBuffer is Receive into a Buffer, where a large one from SendBuffer lands directly.
func (c *Conn) ReceiveBuffer(room *Buffer) (n int, header []byte, err error) {
	if err := room.hold(); err != nil {
		return 0, nil, c.wrap("receive", err)
	}
	defer room.release()
	return c.receive(call{operation: C.GO_RECEIVE_BUFFER, memory: room.handle})
}

func (c *Conn) receive(what call) (n int, header []byte, err error) {
	c.in.Lock()
	defer c.in.Unlock()
	if err = c.in.runResumable(what, C.GO_SUSPEND_RECEIVE); err == nil {
		n, header, c.partial = int(c.in.outcome.size), c.header(), call{}
	}
	return n, header, c.wrap("receive", err)
}

// ReceiveMessage takes the next message into a new slice. After a time-out the connection keeps what has
// come, for the next ReceiveMessage.
func (c *Conn) ReceiveMessage() (body, header []byte, err error) {
	c.in.Lock()
	defer c.in.Unlock()
	for {
		what := c.partial
		what.operation = C.GO_RECEIVE
		c.in.progress = what.progress
		n, err := c.take(what)
		if err == nil && n == 0 {
			return []byte{}, c.header(), c.wrap("receive", nil)
		}
		if err == nil {
			return what.bytes[:n], c.header(), c.wrap("receive", nil)
		}
		c.partial.progress = c.in.progress
		if !errors.Is(err, syscall.EOVERFLOW) {
			return nil, nil, c.wrap("receive", err)
		}
		c.partial.bytes = make([]byte, c.in.progress.needed)
	}
}

// ReceivePooled takes the next message into a Buffer of the pool, which it takes only once the message is
// there. It waits if the pool is empty. Free the result to return it. After a time-out, repeat the call or
// Discard.
func (c *Conn) ReceivePooled(pool *Pool) (body *Buffer, header []byte, err error) {
	c.in.Lock()
	defer c.in.Unlock()
	for {
		if err = pool.hold(); err != nil {
			break
		}
		_, err = c.take(call{operation: C.GO_RECEIVE_POOLED, memory: pool.handle})
		pool.release()
		if err == nil {
			body, header = newBuffer(c.in.outcome.made, pool.returned), c.header()
		}
		if !errors.Is(err, syscall.ENOBUFS) {
			break
		}
		pool.await(nil)
	}
	return body, header, c.wrap("receive", err)
}

// Discard drops the next message, or the rest of one that is half received.
func (c *Conn) Discard() error {
	c.in.Lock()
	defer c.in.Unlock()
	_, err := c.take(call{operation: C.GO_DISCARD})
	return c.wrap("receive", err)
}
