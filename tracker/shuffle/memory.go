package shuffle

import (
	"fmt"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// regionIdle is how long memory waits for the next attempt before it goes back to the system.
	regionIdle = 2 * time.Second
	// regionSlack covers alignment, and the buffers that even the smallest budget needs.
	regionSlack = 1 << 20
	cacheLine   = 64
)

// region is an attempt's memory. It lies outside the Go heap, where it would
// let as much garbage again pile up. Pages cost nothing until they are touched.
type region struct {
	whole []byte
	free  []byte
}

// take returns n bytes, whose contents are whatever was left there.
func (r *region) take(n int) []byte {
	taken := r.free[:n:n]
	r.free = r.free[(n+cacheLine-1)&^(cacheLine-1):]
	return taken
}

// takeSlice is take for a type that holds no pointers.
func takeSlice[T entry | uint64](r *region, n int) []T {
	var item T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(r.take(n*int(unsafe.Sizeof(item)))))), n)
}

// regionPool hands memory from one attempt to the next, which saves the kernel clearing it.
type regionPool struct {
	mu    sync.Mutex
	idle  [][]byte
	timer *time.Timer
}

func (p *regionPool) get(bytes int) (*region, error) {
	bytes += regionSlack
	if whole := p.reuse(bytes); whole != nil {
		return &region{whole: whole, free: whole}, nil
	}
	whole, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, fmt.Errorf("reserve %d MiB for sorting: %w; lower the tracker's sort_memory", bytes>>20, err)
	}
	adviseRegion(whole)
	return &region{whole: whole, free: whole}, nil
}

// reuse frees the idle regions that do not fit, so that idle and busy ones together stay within the tracker's budget.
func (p *regionPool) reuse(bytes int) []byte {
	p.mu.Lock()
	defer p.mu.Unlock()
	for len(p.idle) > 0 {
		whole := p.idle[len(p.idle)-1]
		p.idle = p.idle[:len(p.idle)-1]
		if len(whole) == bytes {
			return whole
		}
		_ = unix.Munmap(whole)
	}
	return nil
}

func (p *regionPool) put(r *region) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, r.whole)
	*r = region{}
	if p.timer == nil {
		p.timer = time.AfterFunc(regionIdle, p.drain)
	}
	p.timer.Reset(regionIdle)
}

func (p *regionPool) drain() { p.reuse(-1) }
