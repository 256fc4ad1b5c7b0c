package report

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/jobtracker/jobtracker/api"
)

// Cluster is the JSON form of a cluster's status. Leader is empty while there is none.
type Cluster struct {
	ID       string    `json:"id"`
	Leader   string    `json:"leader"`
	Term     uint64    `json:"term"`
	LiveJobs uint32    `json:"live_jobs"`
	Servers  []Server  `json:"servers"`
	Trackers []Tracker `json:"trackers"`
	Queues   []Queue   `json:"queues"`
	Revoked  []string  `json:"revoked,omitempty"`
}

// Server is the JSON form of a server's status.
type Server struct {
	Address      string `json:"address"`
	ID           string `json:"id"`
	Role         string `json:"role"`
	Voter        bool   `json:"voter"`
	Term         uint64 `json:"term"`
	AppliedIndex uint64 `json:"applied_index"`
	Lag          uint64 `json:"lag"`
}

// Tracker is the JSON form of a tracker's status.
type Tracker struct {
	Name        string            `json:"name"`
	Address     string            `json:"address"`
	Health      string            `json:"health"`
	Detail      string            `json:"detail,omitempty"`
	Slots       uint32            `json:"slots"`
	UsedSlots   uint32            `json:"used_slots"`
	Attempts    uint32            `json:"attempts"`
	MemoryBytes uint64            `json:"memory_bytes"`
	Resources   map[string]uint32 `json:"resources,omitempty"`
	Labels      []string          `json:"labels,omitempty"`
	Slowness    float32           `json:"slowness"`
	Since       string            `json:"since"`
}

// Queue is the JSON form of a queue's settings and use.
type Queue struct {
	Name              string  `json:"name"`
	Weight            uint32  `json:"weight"`
	GuaranteedPercent uint32  `json:"guaranteed_percent"`
	MaxPercent        uint32  `json:"max_percent"`
	MaxRunningJobs    uint32  `json:"max_running_jobs"`
	Order             string  `json:"order"`
	PreemptAfterMs    int64   `json:"preempt_after_ms"`
	Jobs              uint32  `json:"jobs"`
	UsedSlots         uint32  `json:"used_slots"`
	FairSlots         float32 `json:"fair_slots"`
	PendingTasks      uint64  `json:"pending_tasks"`
}

// ClusterOf gives the JSON form, in which an empty list is never null.
func ClusterOf(c *api.Cluster) Cluster {
	return Cluster{
		ID: c.Id, Leader: c.Leader, Term: c.Term, LiveJobs: c.LiveJobs, Revoked: c.Revoked,
		Servers: convert(c.Servers, serverOf), Trackers: convert(c.Trackers, trackerOf), Queues: convert(c.Queues, queueOf),
	}
}

func convert[From, To any](list []From, form func(From) To) []To {
	forms := make([]To, len(list))
	for i, item := range list {
		forms[i] = form(item)
	}
	return forms
}

func serverOf(s *api.ServerStatus) Server {
	return Server{Address: s.Address, ID: s.Id, Role: s.Role.String(), Voter: s.Voter, Term: s.Term, AppliedIndex: s.AppliedIndex, Lag: s.Lag}
}

func trackerOf(t *api.TrackerStatus) Tracker {
	capacity := t.Info.GetCapacity()
	return Tracker{
		Name: t.Info.GetName(), Address: t.Info.GetAddress(), Health: t.Health.String(), Detail: t.Detail,
		Slots: capacity.GetSlots(), UsedSlots: t.Used.GetSlots(), Attempts: t.Attempts, MemoryBytes: capacity.GetMemoryBytes(),
		Resources: capacity.GetNamed(), Labels: t.Info.GetLabels(), Slowness: t.Slowness, Since: timestamp(t.SinceUs),
	}
}

func queueOf(status *api.QueueStatus) Queue {
	q, order := status.GetQueue(), "fair"
	if q.GetFifo() {
		order = "fifo"
	}
	return Queue{
		Name: q.GetName(), Weight: cmp.Or(q.GetWeight(), 1), GuaranteedPercent: q.GetGuaranteedPercent(), MaxPercent: cmp.Or(q.GetMaxPercent(), 100),
		MaxRunningJobs: q.GetMaxRunningJobs(), Order: order, PreemptAfterMs: q.GetPreemptAfterMs(),
		Jobs: status.Jobs, UsedSlots: status.UsedSlots, FairSlots: status.FairSlots, PendingTasks: status.PendingTasks,
	}
}

// WriteCluster writes the leader, then tables of the servers and trackers.
func WriteCluster(w io.Writer, c Cluster) error {
	if c.Leader == "" {
		fmt.Fprint(w, "No leader\n\n")
	} else {
		fmt.Fprintf(w, "Leader %s, term %d, %s\n\n", Line(c.Leader), c.Term, Count(c.LiveJobs, "live job"))
	}
	table := NewTable(w, "SERVER", "ROLE", "VOTER", "TERM", "APPLIED", "LAG", "ID")
	for _, s := range c.Servers {
		table.Row(s.Address, s.Role, fmt.Sprint(s.Voter), fmt.Sprint(s.Term), fmt.Sprint(s.AppliedIndex), fmt.Sprint(s.Lag), s.ID)
	}
	if err := table.Flush(); err != nil || c.Leader == "" {
		return err
	}
	if len(c.Trackers) == 0 {
		_, err := fmt.Fprintln(w, "\nNo tracker has joined, so jobs will wait")
		return err
	}
	fmt.Fprintln(w)
	return WriteTrackers(w, c.Trackers)
}

// WriteTrackers writes a table of trackers.
func WriteTrackers(w io.Writer, trackers []Tracker) error {
	table := NewTable(w, "TRACKER", "HEALTH", "SLOTS", "SLOWNESS", "ADDRESS", "LABELS", "DETAIL")
	for _, t := range trackers {
		slowness := "-"
		if t.Slowness > 0 {
			slowness = fmt.Sprintf("%.1fx", t.Slowness)
		}
		table.Row(t.Name, t.Health, fmt.Sprintf("%d/%d", t.UsedSlots, t.Slots), slowness, t.Address, cmp.Or(strings.Join(t.Labels, ","), "-"), t.Detail)
	}
	return table.Flush()
}

// WriteQueues writes a table of queues.
func WriteQueues(w io.Writer, queues []Queue) error {
	table := NewTable(w, "QUEUE", "WEIGHT", "GUARANTEED", "MAX", "MAX JOBS", "ORDER", "PREEMPT AFTER", "JOBS", "SLOTS", "FAIR SLOTS", "PENDING")
	for _, q := range queues {
		maxJobs, preempt := "-", "never"
		if q.MaxRunningJobs > 0 {
			maxJobs = fmt.Sprint(q.MaxRunningJobs)
		}
		if q.PreemptAfterMs > 0 {
			preempt = Duration(time.Duration(q.PreemptAfterMs) * time.Millisecond)
		}
		table.Row(q.Name, fmt.Sprint(q.Weight), fmt.Sprint(q.GuaranteedPercent, "%"), fmt.Sprint(q.MaxPercent, "%"), maxJobs, q.Order, preempt,
			fmt.Sprint(q.Jobs), fmt.Sprint(q.UsedSlots), fmt.Sprintf("%.1f", q.FairSlots), fmt.Sprint(q.PendingTasks))
	}
	return table.Flush()
}
