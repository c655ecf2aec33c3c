package hawser

// #include "calls.h"
import "C"

import (
	"context"
	"io"
	"runtime"
	"sync"
	"syscall"
	"time"
	"unsafe"
)

// ErrFreed is the error of using a Buffer or a Pool after Free.
var ErrFreed error = &Error{syscall.EBADF, "the buffer or pool has been freed"}

// A shared handle is destroyed once it has been freed and its last user has left.
type shared struct {
	handle  unsafe.Pointer
	destroy func()
	mutex   sync.Mutex
	users   int
	freed   bool
}

func (s *shared) hold() error {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.freed || s.handle == nil {
		return ErrFreed
	}
	s.users++
	return nil
}

func (s *shared) release() {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if s.users--; s.users == 0 && s.freed {
		s.destroy()
	}
}

func (s *shared) free() {
	if s.hold() != nil {
		return
	}
	s.mutex.Lock()
	s.freed = true
	s.mutex.Unlock()
	s.release()
}

// Buffer is memory that a peer or a device can reach without a copy in between. It lies outside Go's heap,
// where a slice would not keep it alive, so its bytes are lent by Use or copied by ReadAt and WriteAt.
type Buffer struct {
	shared
	bytes    []byte
	returned chan<- struct{} // Its pool's, or nil.
}

var errNegative = &Error{syscall.EINVAL, "a size, count or offset is negative"}

// NewBuffer allocates zeroed memory.
func NewBuffer(size int) (*Buffer, error) {
	if size < 0 {
		return nil, errNegative
	}
	return bufferOf(C.go_buffer_allocate(C.size_t(size)), nil)
}

func bufferOf(outcome C.go_outcome, returned chan<- struct{}) (*Buffer, error) {
	if err := errorOf(outcome); err != nil {
		return nil, err
	}
	return newBuffer(outcome.made, returned), nil
}

func newBuffer(made unsafe.Pointer, returned chan<- struct{}) *Buffer {
	handle := (*C.hawser_buffer)(made)
	b := &Buffer{returned: returned}
	b.bytes = unsafe.Slice((*byte)(C.hawser_buffer_data(handle)), C.hawser_buffer_size(handle))
	b.handle = made
	b.destroy = func() {
		C.hawser_buffer_free(handle)
		select {
		case returned <- struct{}{}:
		default:
		}
	}
	runtime.SetFinalizer(b, (*Buffer).free)
	return b
}

// Len returns the size in bytes.
func (b *Buffer) Len() int { return len(b.bytes) }

// Use lends the bytes to f, which must not keep them. They stay valid until it returns, even if the Buffer
// is freed meanwhile.
func (b *Buffer) Use(f func(bytes []byte)) error {
	if err := b.hold(); err != nil {
		return err
	}
	defer b.release()
	f(b.bytes)
	return nil
}

// ReadAt implements io.ReaderAt.
func (b *Buffer) ReadAt(p []byte, offset int64) (int, error) {
	return b.copyAt(offset, len(p), io.EOF, func(bytes []byte) int { return copy(p, bytes) })
}

// WriteAt implements io.WriterAt.
func (b *Buffer) WriteAt(p []byte, offset int64) (int, error) {
	return b.copyAt(offset, len(p), io.ErrShortWrite, func(bytes []byte) int { return copy(bytes, p) })
}

func (b *Buffer) copyAt(offset int64, wanted int, short error, move func([]byte) int) (n int, err error) {
	if offset < 0 {
		return 0, errNegative
	}
	err = b.Use(func(bytes []byte) {
		if offset < int64(len(bytes)) {
			n = move(bytes[offset:])
		}
	})
	if err == nil && n < wanted {
		err = short
	}
	return n, err
}

// Slice returns a Buffer that shares a part of the memory, and is freed separately.
func (b *Buffer) Slice(offset, size int) (*Buffer, error) {
	if offset < 0 || size < 0 {
		return nil, errNegative
	}
	if err := b.hold(); err != nil {
		return nil, err
	}
	defer b.release()
	return bufferOf(C.go_buffer_slice((*C.hawser_buffer)(b.handle), C.size_t(offset), C.size_t(size)), b.returned)
}

// Busy says whether a transfer that timed out may still touch the memory.
func (b *Buffer) Busy() (busy bool) {
	b.Use(func([]byte) { busy = C.hawser_buffer_flags((*C.hawser_buffer)(b.handle))&C.HAWSER_BUSY != 0 })
	return busy
}

// Free gives the memory back, to its pool if it has one, once no call, slice or transfer uses it. It may be
// repeated. The garbage collector frees a lost Buffer too, but does not know its size and may come late.
func (b *Buffer) Free() {
	runtime.SetFinalizer(b, nil)
	b.free()
}

// Pool holds Buffers of one size, which are registered with a device only once.
type Pool struct {
	shared
	returned chan struct{}
}

// NewPool allocates count Buffers of size bytes.
func NewPool(size, count int) (*Pool, error) {
	if size < 0 || count < 0 {
		return nil, errNegative
	}
	outcome := C.go_pool_create(C.size_t(size), C.size_t(count))
	if err := errorOf(outcome); err != nil {
		return nil, err
	}
	p := &Pool{returned: make(chan struct{}, count)}
	p.handle = outcome.made
	p.destroy = func() { C.hawser_pool_free((*C.hawser_pool)(outcome.made)) }
	runtime.SetFinalizer(p, (*Pool).free)
	return p, nil
}

// Take waits for a free Buffer, which holds whatever its last user left in it.
func (p *Pool) Take(ctx context.Context) (*Buffer, error) {
	for ; ctx.Err() == nil; p.await(ctx.Done()) {
		if err := p.hold(); err != nil {
			return nil, err
		}
		outcome := C.go_pool_take((*C.hawser_pool)(p.handle))
		p.release()
		if outcome.status != C.HAWSER_WOULD_BLOCK {
			return bufferOf(outcome, p.returned)
		}
	}
	return nil, ctx.Err()
}

// await is short, since nothing announces a Buffer that the library returns when its transfer ends.
func (p *Pool) await(done <-chan struct{}) {
	timer := time.NewTimer(10 * time.Millisecond)
	defer timer.Stop()
	select {
	case <-p.returned:
	case <-timer.C:
	case <-done:
	}
}

// Available returns the number of free Buffers.
func (p *Pool) Available() int {
	if p.hold() != nil {
		return 0
	}
	defer p.release()
	return int(C.hawser_pool_available((*C.hawser_pool)(p.handle)))
}

// Free gives up the pool. Buffers that were taken stay valid.
func (p *Pool) Free() {
	runtime.SetFinalizer(p, nil)
	p.free()
}
