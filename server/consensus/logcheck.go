package consensus

import (
	"errors"
	"fmt"
	"io/fs"
	"runtime/debug"

	"github.com/hashicorp/raft"
	bolterrors "go.etcd.io/bbolt/errors"
)

// checkLog reads a whole log without changing it, and returns its extent and each entry's cost.
func checkLog(d disk) (span extent, costs []uint32, err error) {
	if err = checkBolt(d.path(logFileName)); err == nil {
		span, costs, err = checkEntries(d)
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) && !errors.Is(err, bolterrors.ErrTimeout) {
		err = d.damaged(logFileName, err)
	}
	return span, costs, err
}

func checkEntries(d disk) (span extent, costs []uint32, err error) {
	file, err := openLogFile(d, true)
	if err != nil {
		return span, nil, err
	}
	defer file.bolt.Close()
	if span, err = file.readExtent(); err != nil {
		return span, nil, err
	}
	var entry raft.Log
	for index := span.first; span.holds(index); index++ {
		if err := file.read(index, &entry); err != nil {
			return span, nil, err
		}
		costs = append(costs, costOf(&entry))
	}
	return span, costs, nil
}

// surviveBadPages turns bolt's panics and memory faults, which are how it meets damage, into errors.
func surviveBadPages(read func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("bad page: %v", cause)
		}
	}()
	return read()
}
