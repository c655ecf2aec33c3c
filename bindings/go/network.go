package hawser

import (
	"context"
	"net"
	"net/netip"
	"strings"
)

const network = "hawser"

// resolve returns the addresses to give to the library, best first. The library takes either family, so for
// "tcp4" and "tcp6" they are numeric. There an address without a host gets ipv4 or ipv6.
func resolve(ctx context.Context, kind, address, ipv4, ipv6 string) ([]string, error) {
	switch kind {
	case "tcp", network:
		return []string{address}, nil
	case "tcp4", "tcp6":
	default:
		return nil, net.UnknownNetworkError(kind)
	}
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	// As in package net, IPv6's wildcard stands for either family.
	if ip, _ := netip.ParseAddr(host); host == "" || host == "*" || ip == netip.IPv6Unspecified() {
		if host = ipv4; kind == "tcp6" {
			host = ipv6
		}
	}
	ips, err := net.DefaultResolver.LookupIPAddr(ctx, host)
	if err != nil {
		return nil, err
	}
	var suitable []string
	for _, ip := range ips {
		if (ip.IP.To4() != nil) == (kind == "tcp4") {
			suitable = append(suitable, net.JoinHostPort(ip.String(), port))
		}
	}
	if suitable == nil {
		return nil, &net.AddrError{Err: "no suitable address found", Addr: host}
	}
	return suitable, nil
}
