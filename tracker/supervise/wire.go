package supervise

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"
	"time"
)

// A request is a header, the user's groups, and then texts that each end in a NUL:
//
//	header | group... | cgroup, dir, path, argument..., variable...
//
// The program's three standard files travel beside it.
type requestHeader struct {
	MemoryBytes      uint64
	TextBytes        uint32
	Args             uint32
	UID, GID, Groups uint32
	HasUser          bool
}

const fixedTexts = 3

var (
	wireOrder   = binary.NativeEndian
	headerBytes = binary.Size(requestHeader{})
)

// request is a Command as a keeper sees it.
type request struct {
	Command
	cgroup string
	files  []int
}

func encodeRequest(c Command, cgroup string) ([]byte, error) {
	header := requestHeader{MemoryBytes: c.MemoryBytes, Args: uint32(len(c.Args))}
	var groups []uint32
	if c.User != nil {
		groups = c.User.Groups
		header.HasUser, header.UID, header.GID, header.Groups = true, c.User.UID, c.User.GID, uint32(len(groups))
	}
	texts := slices.Concat([]string{cgroup, c.Dir, c.Path}, c.Args, c.Env)
	for _, text := range texts {
		if strings.IndexByte(text, 0) >= 0 {
			return nil, fmt.Errorf("run %q: an argument or a variable holds a NUL byte, which no program can be given", c.Path)
		}
		header.TextBytes += uint32(len(text)) + 1
	}
	message, err := binary.Append(make([]byte, 0, headerBytes+header.bodyBytes()), wireOrder, header)
	for _, group := range groups {
		message = wireOrder.AppendUint32(message, group)
	}
	for _, text := range texts {
		message = append(append(message, text...), 0)
	}
	return message, err
}

func (h requestHeader) bodyBytes() int { return 4*int(h.Groups) + int(h.TextBytes) }

func decodeRequest(r io.Reader) (request, error) {
	var header requestHeader
	if err := binary.Read(r, wireOrder, &header); err != nil {
		return request{}, err
	}
	groups := make([]uint32, header.Groups)
	if err := binary.Read(r, wireOrder, groups); err != nil {
		return request{}, err
	}
	body := make([]byte, header.TextBytes)
	if _, err := io.ReadFull(r, body); err != nil {
		return request{}, err
	}
	texts := strings.Split(string(body[:len(body)-1]), "\x00")
	command := Command{
		Dir: texts[1], Path: texts[2], MemoryBytes: header.MemoryBytes,
		Args: texts[fixedTexts:][:header.Args], Env: texts[fixedTexts+header.Args:],
	}
	if header.HasUser {
		command.User = &User{UID: header.UID, GID: header.GID, Groups: groups}
	}
	return request{Command: command, cgroup: texts[0]}, nil
}

// reply tells of the end of a program's own process. If Lingering, an empty one follows when the rest are gone.
type reply struct {
	CPU                    time.Duration
	Errno, WaitStatus      uint32
	OutOfMemory, Lingering bool
}

func (r reply) exit() Exit {
	exit := Exit{OutOfMemory: r.OutOfMemory, CPU: r.CPU, Lingering: r.Lingering}
	if status := syscall.WaitStatus(r.WaitStatus); status.Signaled() {
		exit.Signal = status.Signal()
	} else {
		exit.Status = status.ExitStatus()
	}
	return exit
}
