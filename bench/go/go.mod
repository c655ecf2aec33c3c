module bench

go 1.19

require hawser v0.0.0

replace hawser => ../../bindings/go
