package local

import (
	"fmt"
	"syscall"
)

// Ports reserves loopback ports. Each is held by a socket that is bound but never listens:
// the system gives the port to nobody else, yet it refuses connections while its server is down.
type Ports struct{ sockets []int }

// Reserve returns a HOST:PORT on which a node may listen, again and again, until Release.
func (p *Ports) Reserve() (string, error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	if err != nil {
		return "", fmt.Errorf("reserve a port: %w", err)
	}
	syscall.CloseOnExec(socket)
	if p.sockets = append(p.sockets, socket); !holdsPorts {
		defer p.Release()
	}
	if err := syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return "", fmt.Errorf("reserve a port: %w", err)
	}
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		return "", fmt.Errorf("reserve a port: %w", err)
	}
	bound, err := syscall.Getsockname(socket)
	if err != nil {
		return "", fmt.Errorf("reserve a port: %w", err)
	}
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port), nil
}

// Release gives all the ports back.
func (p *Ports) Release() {
	for _, socket := range p.sockets {
		_ = syscall.Close(socket)
	}
	p.sockets = nil
}
