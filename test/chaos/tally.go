package main

import (
	"fmt"
	"sync/atomic"
)

type figure int

const (
	faultsDealt figure = iota
	jobsCompared
	jobsStopped
	tasksRun
	executions
	backups
	attemptsLost
	outputsLost
	reducesVoided
	operations
	figures
)

// tally shows that a run did something. It is safe for concurrent use.
type tally [figures]atomic.Int64

func (t *tally) count(f figure, n int) { t[f].Add(int64(n)) }

func (t *tally) add(other *tally) {
	for f := range figures {
		t[f].Add(other[f].Load())
	}
}

func (t *tally) String() string {
	return fmt.Sprintf("%d faults; %d outputs compared, %d jobs stopped with none; %d tasks in %d executions "+
		"(%d backups, %d attempts lost, %d map outputs lost, %d reduces voided); %d client operations",
		t[faultsDealt].Load(), t[jobsCompared].Load(), t[jobsStopped].Load(), t[tasksRun].Load(), t[executions].Load(),
		t[backups].Load(), t[attemptsLost].Load(), t[outputsLost].Load(), t[reducesVoided].Load(), t[operations].Load())
}
