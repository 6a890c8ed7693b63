package etcd

// DialResolved lets a test supply the resolver.
var DialResolved = dialResolved
