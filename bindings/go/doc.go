// Package hawser gives a net.Listener and a net.Conn that run over shared memory, RDMA or TCP, whichever
// is the fastest that works. Both ends must use Hawser.
//
// Listen and Dial stand in for those of package net. Their connections are of type *Conn, which also
// carries messages and Buffers. A goroutine that waits does so in Go's poller, and holds no thread.
package hawser

// #cgo pkg-config: hawser
import "C"
