package partition

import (
	"fmt"
	"maps"
	"net"
	"slices"

	"github.com/prometheus/procfs"
)

// owner names the process at the far end of an accepted connection.
func (n *Network) owner(conn net.Conn) string {
	n.mu.Lock()
	pids := maps.Clone(n.pids)
	n.mu.Unlock()
	socket := farSocket(conn)
	for name, pid := range pids {
		if process, err := procfs.NewProc(pid()); err == nil {
			if files, _ := process.FileDescriptorTargets(); socket != "" && slices.Contains(files, socket) {
				return name
			}
		}
	}
	return Outside
}

// farSocket is the far end as /proc/PID/fd shows it, or "" if it has gone.
func farSocket(conn net.Conn) string {
	proc, err := procfs.NewDefaultFS()
	if err != nil {
		return ""
	}
	sockets, _ := proc.NetTCP() //nolint:staticcheck // Netlink is faster, but a test has few sockets.
	near, far := conn.LocalAddr().(*net.TCPAddr), conn.RemoteAddr().(*net.TCPAddr)
	for _, socket := range sockets {
		if socket.LocalPort == uint64(far.Port) && socket.RemPort == uint64(near.Port) {
			return fmt.Sprintf("socket:[%d]", socket.Inode)
		}
	}
	return ""
}
