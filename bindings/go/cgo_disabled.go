//go:build !cgo

package hawser

// Go has no #error, but it quotes this text.
var _ int = "Hawser needs cgo: install a C compiler and set CGO_ENABLED=1"
