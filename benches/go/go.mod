module bench

go 1.22

require tmlp v0.0.0

replace tmlp => ../../bindings/go
