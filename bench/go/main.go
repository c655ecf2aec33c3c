// Patterns of traffic, written once over net.Conn, with the command line and the output of patterns.cpp.
//
//	bench-go serve|drive HOST:PORT CARRIER PATTERN SIZE SECONDS
//
// CARRIER is shm, tcp or rdma for Hawser, or socket for a net.TCPConn. PATTERN is lat, bw or many.
package main

import (
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"runtime"
	"sort"
	"strconv"
	"time"

	"hawser"
)

type job struct {
	serves bool
	size   int
	length time.Duration
	meet   func() net.Conn
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func report(figures map[string]float64) { fmt.Printf("%s\n", must(json.Marshal(figures))) }

// rateOf returns steps per second, after a tenth of the time to warm up. settle waits for the peer to
// catch up, so that only what arrived is counted.
func rateOf(length time.Duration, step, settle func()) (rate float64) {
	for _, length := range []time.Duration{length / 10, length} {
		start, steps := time.Now(), 0
		for time.Since(start) < length {
			for goal := steps + steps/32 + 1; steps < goal; steps++ {
				step()
			}
		}
		settle()
		rate = float64(steps) / time.Since(start).Seconds()
	}
	return rate
}

func echo(c net.Conn, size int) {
	for message := make([]byte, size); ; must(c.Write(message)) {
		must(io.ReadFull(c, message))
	}
}

func roundTrip(c net.Conn, message []byte) {
	must(c.Write(message))
	must(io.ReadFull(c, message))
}

// converse has one request under way at a time.
func converse(j job) {
	c, message := j.meet(), make([]byte, j.size)
	if j.serves {
		echo(c, j.size)
	}
	report(map[string]float64{"latency_ns": 0.5e9 / rateOf(j.length, func() { roundTrip(c, message) }, func() {})})
}

// flood sends one way. A first byte of 1 asks for an answer, which shows that everything has arrived.
func flood(j job) {
	c, message := j.meet(), make([]byte, j.size)
	for i := range message {
		message[i] = 2 // Untouched memory would all be one page of zeros.
	}
	for j.serves {
		if must(io.ReadFull(c, message)); message[0] == 1 {
			must(c.Write(message[:1]))
		}
	}
	rate := rateOf(j.length, func() { must(c.Write(message)) }, func() {
		message[0] = 1
		must(c.Write(message))
		must(io.ReadFull(c, message[:1]))
		message[0] = 2
	})
	report(map[string]float64{"msg_per_sec": rate, "bytes_per_sec": rate * float64(j.size)})
}

// many has SIZE connections, each with a goroutine at both ends and one 64-byte request under way.
func many(j job) {
	for j.serves {
		go echo(j.meet(), 64)
	}
	all := make([]net.Conn, j.size)
	for i := range all {
		all[i] = j.meet()
	}
	warm := time.Now().Add(j.length)
	results := make(chan []time.Duration)
	for _, c := range all {
		go func(c net.Conn) {
			var trips []time.Duration
			message := make([]byte, 64)
			for asked := time.Since(warm); asked < j.length; {
				roundTrip(c, message)
				now := time.Since(warm)
				if now > 0 {
					trips = append(trips, now-asked)
				}
				asked = now
			}
			results <- trips
		}(c)
	}
	var trips []time.Duration
	for range all {
		trips = append(trips, <-results...)
	}
	sort.Slice(trips, func(a, b int) bool { return trips[a] < trips[b] })
	report(map[string]float64{
		"msg_per_sec": float64(len(trips)) / j.length.Seconds(),
		"p99_ns":      float64(trips[len(trips)*99/100]),
	})
	runtime.KeepAlive(all) // A finalizer would close one, and the server would end.
}

func main() {
	log.SetFlags(0)
	patterns := map[string]func(job){"lat": converse, "bw": flood, "many": many}
	if len(os.Args) != 7 || patterns[os.Args[4]] == nil {
		log.Fatal("usage: serve|drive HOST:PORT CARRIER lat|bw|many SIZE SECONDS")
	}
	address, carrier := os.Args[2], os.Args[3]
	listen, dial := net.Listen, net.Dial
	if carrier != "socket" {
		options := hawser.Options{Transports: carrier}
		listen, dial = options.Listen, options.Dial
	}
	j := job{
		serves: os.Args[1] == "serve",
		size:   must(strconv.Atoi(os.Args[5])),
		length: must(time.ParseDuration(os.Args[6] + "s")),
		meet:   func() net.Conn { return must(dial("tcp", address)) },
	}
	if j.serves {
		listener := must(listen("tcp", address))
		report(map[string]float64{"listening": 1})
		j.meet = func() net.Conn { return must(listener.Accept()) }
	}
	patterns[os.Args[4]](j)
}
