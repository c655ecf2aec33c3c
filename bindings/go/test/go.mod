// A module of its own, so that the package needs no other.
module hawser/test

go 1.19

require (
	golang.org/x/net v0.7.0
	hawser v0.0.0
)

// A folder can stand in for any name, which spares the imports the module's path.
replace hawser => ../

// Debian's golang-golang-x-net-dev.
replace golang.org/x/net => /usr/share/gocode/src/golang.org/x/net
