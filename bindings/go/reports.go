package hawser

// #include "calls.h"
import "C"

import (
	"net/netip"
	"runtime/cgo"
	"unsafe"
)

// Path describes what carries a connection.
type Path struct {
	Transport      string // "shm", "rdma" or "tcp".
	Description    string // With the reasons why nothing faster is used.
	Device         string // This and the next three are zero unless it is RDMA.
	Fabric         string
	DevicePort     int
	BitsPerSecond  uint64
	SendWindow     int
	ReceiveWindow  int
	MaxInPlace     int // The largest message that is sent whole or not at all. A header counts, plus 16 bytes.
	PeerMaxMessage uint64
}

func (p Path) String() string { return p.Description }

func pathOf(p *C.hawser_path) Path {
	return Path{
		Transport:      C.GoString(p.transport),
		Description:    C.GoString(p.description),
		Device:         C.GoString(p.device),
		Fabric:         C.GoString(p.fabric),
		DevicePort:     int(p.device_port),
		BitsPerSecond:  uint64(p.bits_per_second),
		SendWindow:     int(p.send_window),
		ReceiveWindow:  int(p.receive_window),
		MaxInPlace:     int(p.max_in_place),
		PeerMaxMessage: uint64(p.peer_max_message),
	}
}

// Statistics counts what a connection has done.
type Statistics struct {
	BytesSent, BytesReceived       uint64
	MessagesSent, MessagesReceived uint64
	Stalls                         uint64 // Times that a send found the peer's window full.
	WorkRequests                   uint64 // Posted to an RDMA device.
	BytesSentWithoutCopy           uint64
	BytesRelayed                   uint64 // Of Buffers that had to be copied after all.
	PinFailures                    uint64
	Fallbacks                      uint64 // Faster transports that were tried and failed.
	Errors                         uint64
}

func statisticsOf(connection *C.hawser_connection) Statistics {
	var s C.hawser_statistics
	C.hawser_connection_statistics(connection, &s, C.sizeof_hawser_statistics)
	return Statistics{
		BytesSent:            uint64(s.bytes_sent),
		BytesReceived:        uint64(s.bytes_received),
		MessagesSent:         uint64(s.messages_sent),
		MessagesReceived:     uint64(s.messages_received),
		Stalls:               uint64(s.stalls),
		WorkRequests:         uint64(s.work_requests),
		BytesSentWithoutCopy: uint64(s.bytes_sent_without_copy),
		BytesRelayed:         uint64(s.bytes_relayed),
		PinFailures:          uint64(s.pin_failures),
		Fallbacks:            uint64(s.fallbacks),
		Errors:               uint64(s.errors),
	}
}

// RDMAPort is one port of an RDMA device.
type RDMAPort struct {
	Device        string
	Number        int
	Fabric        string // "InfiniBand", "RoCE" or "iWARP".
	Active        bool
	BitsPerSecond uint64
	Interfaces    []string // Names for net.InterfaceByName.
	Addresses     []netip.Addr
}

// RDMAPorts lists this host's RDMA ports, with their network interfaces and addresses. It may be empty.
func RDMAPorts() ([]RDMAPort, error) {
	var ports []RDMAPort
	list := cgo.NewHandle(&ports)
	defer list.Delete()
	err := errorOf(C.go_each_rdma_port(C.uintptr_t(list)))
	return ports, err
}

//export hawserGoVisitPort
func hawserGoVisitPort(p *C.hawser_port, list C.uintptr_t) {
	port := RDMAPort{
		Device:        C.GoString(p.device),
		Number:        int(p.number),
		Fabric:        C.GoString(p.fabric),
		Active:        bool(p.active),
		BitsPerSecond: uint64(p.bits_per_second),
		Interfaces:    textsOf(p.interfaces),
	}
	for _, text := range textsOf(p.addresses) {
		if address, err := netip.ParseAddr(text); err == nil {
			port.Addresses = append(port.Addresses, address)
		}
	}
	ports := cgo.Handle(list).Value().(*[]RDMAPort)
	*ports = append(*ports, port)
}

// textsOf copies a list that ends with null.
func textsOf(list **C.char) (texts []string) {
	for ; *list != nil; list = (**C.char)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(*list))) {
		texts = append(texts, C.GoString(*list))
	}
	return texts
}

// Version returns that of the library.
func Version() string { return C.GoString(C.hawser_version()) }
