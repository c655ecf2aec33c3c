package hawser

// #include "calls.h"
import "C"

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
	"unsafe"
)

// A pace keeps a busy connection from starving the rest of the program. Its goroutine may never have to
// sleep, and Go would then take 10 ms to preempt it, and as long to look at the network.
type pace struct {
	spent    int
	turns    uint
	lastWait uint64
	crowded  bool // Whether polling would keep other connections from a processor.
}

const (
	bytesInATurn  = 1 << 20
	costOfACall   = 4 << 10 // In bytes.
	turnsInALap   = 16      // So that a connection with little traffic seldom pays for a visit.
	visitEvery    = time.Millisecond
	turnsInACrowd = 8
)

var (
	waits atomic.Uint64 // Begun in the whole program.
	crowd = uint64(2*runtime.GOMAXPROCS(0) + 2)
)

// beginWait finds a crowd by how many other waits have begun since its last. Idle connections begin none.
func (p *pace) beginWait() {
	wait := waits.Add(1)
	p.crowded = wait-p.lastWait > crowd
	p.lastWait = wait
}

// timeout chooses how a call goes on after it has given way. In a crowd it takes short turns instead of
// polling: the answer may come while the others run, and then needs no wake-up.
func (p *pace) timeout(turn int) C.hawser_timeout {
	if !p.crowded {
		return C.HAWSER_BRIEFLY
	}
	if turn < turnsInACrowd {
		return C.HAWSER_ONE_TURN
	}
	return C.HAWSER_NO_WAIT
}

// spend accounts for a call that may not have waited.
func (p *pace) spend(bytes int) {
	if p.spent += costOfACall + bytes; p.spent >= bytesInATurn {
		p.giveWay()
	}
}

func (p *pace) giveWay() {
	p.spent = 0
	p.turns++
	if visit.underWay.Load() || p.turns%turnsInALap == 0 && visitIsDue() {
		visitPoller()
	} else {
		runtime.Gosched()
	}
}

// The scheduler asks the poller only when nothing can run, which Gosched never brings about. So now and then
// one goroutine sleeps on an event that it has just raised, and the others that give way queue behind it.
var visit struct {
	sync.Mutex
	underWay atomic.Bool
	due      atomic.Int64 // Since start.
	event    syscall.RawConn
	raised   bool
}

var start = time.Now()

func visitIsDue() bool { return int64(time.Since(start)) >= visit.due.Load() }

func visitPoller() {
	visit.Lock()
	defer visit.Unlock()
	if !visitIsDue() {
		return
	}
	defer func() { visit.due.Store(int64(time.Since(start) + visitEvery)) }()
	if visit.event == nil && !openEvent() {
		return // Out of descriptors, which only makes the program less fair until the next visit.
	}
	visit.underWay.Store(true)
	visit.raised = false
	visit.event.Read(raiseEvent)
	visit.underWay.Store(false)
}

func openEvent() bool {
	event, _, errno := syscall.Syscall(syscall.SYS_EVENTFD2, 0, syscall.O_CLOEXEC, 0)
	if errno != 0 {
		return false
	}
	defer syscall.Close(int(event))
	if own, err := duplicate(event); err == nil {
		_, visit.event, _ = watch(own)
	}
	return visit.event != nil
}

// raiseEvent asks to sleep the first time. Each write is an edge, so the event need not be read.
func raiseEvent(event uintptr) bool {
	if visit.raised {
		return true
	}
	visit.raised = true
	_, err := syscall.Write(int(event), (*[8]byte)(unsafe.Pointer(&one))[:])
	return err != nil
}

var one uint64 = 1
