package shuffle

import (
	"errors"
	"os"
	"sync"
)

// pack is one file for all of a job's small map outputs. A file for each would cost more than sorting them.
type pack struct {
	path string

	mu      sync.Mutex
	size    int64
	removed bool
}

// add returns the offset at which data lies.
func (p *pack) add(data []byte) (int64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.removed {
		return 0, errPurged
	}
	file, err := os.OpenFile(p.path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return 0, err
	}
	start := p.size
	_, err = file.WriteAt(data, start)
	if err = errors.Join(err, file.Close()); err == nil {
		p.size += int64(len(data))
	}
	return start, err
}

func (p *pack) remove() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.removed = true
	_ = os.Remove(p.path) // What is left goes when the store is next opened.
}
