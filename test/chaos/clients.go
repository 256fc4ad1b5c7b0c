package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
	"golang.org/x/sync/errgroup"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/client"
)

const longestThought = 80 * time.Millisecond

type verb int

const (
	setPriority verb = iota
	readPriority
	submit
	readNewest
)

// sight is the state that the witnesses share. Changes counts the writes, so one that has two effects is seen.
type sight struct {
	priority api.Priority
	changes  uint64
	newest   uint64 // the seq of the last job that they submitted
}

// model takes a verb as input, and as output what was written or read.
var model = porcupine.Model{
	Init: func() any { return sight{} },
	Step: func(state, input, output any) (bool, any) {
		now, seen := state.(sight), output.(sight)
		switch input.(verb) {
		case setPriority:
			return true, sight{seen.priority, now.changes + 1, now.newest}
		case readPriority:
			return seen.priority == now.priority && seen.changes == now.changes, now
		case submit:
			return seen.newest > now.newest, sight{now.priority, now.changes, seen.newest}
		default:
			return seen.newest == now.newest, now
		}
	},
	DescribeOperation: func(input, output any) string {
		return fmt.Sprintf("%s %+v", []string{"set", "get", "submit", "newest"}[input.(verb)], output)
	},
}

// witnesses are clients, two held to each server and two free, that note what they are told and when.
// Each call is repeated until it is answered, as the library does for anyone, so no outcome is unknown.
type witnesses struct {
	*round
	name     string     // of the jobs that they submit
	register *api.JobID // a job that no tracker can run
	events   uint64     // its history's length before they began
	began    time.Time
	seen     [][]porcupine.Operation
}

func (r *round) newWitnesses(ctx context.Context) (w *witnesses, err error) {
	w = &witnesses{round: r, name: fmt.Sprintf("witness-%d.", r.number), began: time.Now()}
	if w.register, err = r.Client.Submit(ctx, trivialJob("register", "nowhere=true")); err != nil {
		return nil, err
	}
	status, err := r.Client.Status(ctx, w.register)
	if err == nil {
		w.events, err = w.otherEvents(ctx, status)
	}
	return w, err
}

// otherEvents waits until the register's history grows only by changes of priority.
func (w *witnesses) otherEvents(ctx context.Context, status *api.JobStatus) (_ uint64, err error) {
	for err == nil && status.Phase != api.JobPhase_PHASE_TASKS {
		status, err = w.Client.Status(ctx, w.register)
	}
	return status.GetEvents(), err
}

func trivialJob(name string, labels ...string) client.Job {
	return client.Job{Spec: &api.JobSpec{Name: name, Labels: labels, Work: &api.JobSpec_Array{Array: &api.Array{Command: []string{"true"}, Count: 1}}}}
}

func (w *witnesses) start(ctx context.Context, group *errgroup.Group) {
	addresses := []string{""}
	for _, server := range w.Servers {
		addresses = append(addresses, server.Address)
	}
	w.seen = make([][]porcupine.Operation, 2*len(addresses))
	for id := range w.seen {
		// One of each pair only reads, since a writer is stuck during the very faults in which a read could be stale.
		verbs := []verb{readPriority, readNewest}
		if id%2 == 0 {
			verbs = append(verbs, setPriority, setPriority, submit)
		}
		group.Go(func() error { return w.testify(ctx, id, addresses[id/2], verbs) })
	}
}

func (w *witnesses) testify(ctx context.Context, id int, address string, verbs []verb) error {
	c, err := w.Connect(address)
	if err != nil {
		return err
	}
	defer c.Close()
	for !w.over.Load() {
		time.Sleep(rand.N(longestThought))
		v, called := verbs[rand.N(len(verbs))], time.Since(w.began)
		seen, err := w.ask(ctx, c, v)
		if err != nil {
			return fmt.Errorf("the client of %q, in %s: %w", address, model.DescribeOperation(v, seen), err)
		}
		w.seen[id] = append(w.seen[id], porcupine.Operation{ClientId: id, Input: v, Output: seen, Call: int64(called), Return: int64(time.Since(w.began))})
	}
	return nil
}

func (w *witnesses) ask(ctx context.Context, c *client.Client, v verb) (sight, error) {
	switch v {
	case setPriority:
		priority := api.Priority(rand.N(len(api.Priority_name)))
		return sight{priority: priority}, c.SetPriority(ctx, w.register, priority)
	case readPriority:
		status, err := c.Status(ctx, w.register)
		return sight{priority: status.GetPriority(), changes: status.GetEvents() - w.events}, err
	case submit:
		id, err := c.Submit(ctx, trivialJob(w.name))
		return sight{newest: id.GetSeq()}, err
	default:
		list, err := c.ListPage(ctx, &api.ListJobsRequest{Search: w.name, Limit: 1})
		if len(list.GetJobs()) == 0 {
			return sight{}, err
		}
		return sight{newest: list.Jobs[0].Id.Seq}, nil
	}
}

func (w *witnesses) check(ctx context.Context) error {
	history := slices.Concat(w.seen...)
	w.tally.count(operations, len(history))
	if verdict, info := porcupine.CheckOperationsVerbose(model, history, patience); verdict != porcupine.Ok {
		page := w.path("history.html")
		return errors.Join(fmt.Errorf("the clients' history is not shown to be linearizable (%s): see %s", verdict, page), porcupine.VisualizePath(model, info, page))
	}
	if err := w.checkSubmissions(ctx, history); err != nil {
		return err
	}
	return w.Client.Kill(ctx, w.register)
}

// checkSubmissions finds each acknowledged job and no other, and waits for it to succeed.
func (w *witnesses) checkSubmissions(ctx context.Context, history []porcupine.Operation) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var acknowledged, listed []uint64
	for _, operation := range history {
		if operation.Input == submit {
			acknowledged = append(acknowledged, operation.Output.(sight).newest)
		}
	}
	for status, err := range w.Client.List(ctx, &api.ListJobsRequest{Search: w.name}) {
		if err == nil && !status.State.Ended() {
			status, err = w.Client.Wait(ctx, status.Id)
		}
		if err != nil {
			return err
		} else if status.State != api.JobState_SUCCEEDED {
			return fmt.Errorf("a witness's job did not succeed: %v", status)
		}
		listed = append(listed, status.Id.Seq)
	}
	slices.Sort(acknowledged)
	if slices.Sort(listed); !slices.Equal(acknowledged, listed) {
		return fmt.Errorf("the jobs %v were acknowledged, and %v are listed", acknowledged, listed)
	}
	return nil
}
