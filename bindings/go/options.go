package hawser

// #include "calls.h"
import "C"

import (
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
	"unsafe"
)

// Options are those of the library's guide. A field left zero comes from its HAWSER_ environment variable
// or else has the default. A negative duration stands for a real zero, as in net.Dialer.
type Options struct {
	Transports     string // Any of "shm,rdma,tcp".
	Window         int    // Bytes held unread.
	QueueDepth     int    // RDMA work requests in flight each way.
	MaxMessage     int    // The largest message that the peer may send.
	ConnectTimeout time.Duration
	KeepAlive      time.Duration
	Linger         time.Duration // How long Close waits.
	Spin           time.Duration // How long a call polls before it sleeps.
	SourceAddress  string        // The local IP address.
	Device         string        // As in "mlx5_0" or "mlx5_0:1".
	RemoteDevice   string
	TypeOfService  int
	NoRDMACM       bool // Keeps RDMA from using the connection manager.
	MustPin        bool // Makes a Buffer that cannot be pinned an error.
	AllowBypass    bool // Lets data bypass a proxy or tunnel that carried the hello, if the peer does too.
	Domain         *Domain
	Backlog        int // Connections completed ahead of Accept.
	ReusePort      bool
}

// Domain joins connections whose peers trust each other, so that they share registrations of Buffers.
type Domain struct{ handle *C.hawser_domain }

// NewDomain returns a Domain for Options.
func NewDomain() (*Domain, error) {
	outcome := C.go_domain_create()
	if err := errorOf(outcome); err != nil {
		return nil, err
	}
	d := &Domain{(*C.hawser_domain)(outcome.made)}
	runtime.SetFinalizer(d, func(d *Domain) { C.hawser_domain_free(d.handle) })
	return d, nil
}

// texts has the options by the library's names, with "" for those not set.
func (o Options) texts() [][2]string {
	when := func(set bool, text string) string {
		if set {
			return text
		}
		return ""
	}
	number := func(n int) string { return when(n != 0, strconv.Itoa(n)) }
	duration := func(d time.Duration) string {
		if d < 0 {
			return "0ns"
		}
		return when(d != 0, strconv.FormatInt(int64(d), 10)+"ns")
	}
	return [][2]string{
		{"transports", o.Transports},
		{"window", number(o.Window)},
		{"queue_depth", number(o.QueueDepth)},
		{"max_message", number(o.MaxMessage)},
		{"connect_timeout", duration(o.ConnectTimeout)},
		{"keepalive", duration(o.KeepAlive)},
		{"linger", duration(o.Linger)},
		{"spin", duration(o.Spin)},
		{"source_address", o.SourceAddress},
		{"device", o.Device},
		{"remote_device", o.RemoteDevice},
		{"type_of_service", number(o.TypeOfService)},
		{"rdma_cm", when(o.NoRDMACM, "no")},
		{"must_pin", when(o.MustPin, "yes")},
		{"allow_bypass", when(o.AllowBypass, "yes")},
		{"backlog", number(o.Backlog)},
		{"reuse_port", when(o.ReusePort, "yes")},
	}
}

// withText lends text to f as a C string.
func withText(text string, f func(*C.char) error) error {
	if strings.ContainsRune(text, 0) {
		return &Error{syscall.EINVAL, strconv.Quote(text) + " holds a null character"}
	}
	copied := C.CString(text)
	defer C.free(unsafe.Pointer(copied))
	return f(copied)
}

// with lends the options to f in the library's form.
func (o Options) with(f func(*C.hawser_options) error) error {
	outcome := C.go_options_create()
	if err := errorOf(outcome); err != nil {
		return err
	}
	options := (*C.hawser_options)(outcome.made)
	defer C.hawser_options_free(options)
	for _, option := range o.texts() {
		if option[1] == "" {
			continue
		}
		err := withText(option[0], func(name *C.char) error {
			return withText(option[1], func(value *C.char) error { return errorOf(C.go_options_set(options, name, value)) })
		})
		if err != nil {
			return err
		}
	}
	if o.Domain != nil {
		defer runtime.KeepAlive(o.Domain)
		if err := errorOf(C.go_options_set_domain(options, o.Domain.handle)); err != nil {
			return err
		}
	}
	return f(options)
}

// open makes a listener or starts a connect.
func (o Options) open(address string, f func(*C.char, *C.hawser_options) C.go_outcome) (made unsafe.Pointer, err error) {
	err = o.with(func(options *C.hawser_options) error {
		return withText(address, func(address *C.char) error {
			outcome := f(address, options)
			made = outcome.made
			return errorOf(outcome)
		})
	})
	return made, err
}
