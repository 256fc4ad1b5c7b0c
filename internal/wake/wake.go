// Package wake tells a goroutine that there is work for it.
package wake

// Signal wakes the one goroutine that receives from it.
type Signal chan struct{}

// New returns a signal that is not raised.
func New() Signal { return make(Signal, 1) }

// Raise never blocks, and raises that pile up count as one.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
