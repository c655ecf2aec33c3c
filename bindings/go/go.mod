// The host is reserved for examples, and stands in for a public home. Nothing else repeats this path.
module git.example/hawser.git/bindings/go

go 1.19
