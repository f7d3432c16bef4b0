//go:build amd64 || arm64

package collector

// prefetch starts to bring p into the cache. Unlike a load, it holds up nothing
// while it does, and Go has no other way to say so.
//
//go:noescape
func prefetch(p *slot)
