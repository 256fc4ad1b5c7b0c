package locate

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/jobtracker/jobtracker/api"
)

const (
	// headStart is how long the first server has to answer before the others are asked too.
	headStart = 20 * time.Millisecond
	// electionWait is how long a leader that failed a call is given to be replaced.
	electionWait = 100 * time.Millisecond
	longestWait  = 2 * time.Second
	// answerTimeout is the time past its wait after which a server counts as frozen.
	answerTimeout = 3 * time.Second
	firstPause    = 10 * time.Millisecond
	longestPause  = 250 * time.Millisecond
)

type answer struct {
	sighting
	err error
}

// search returns the first leader that any server names.
func (l *Locator) search(ctx context.Context) (sighting, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	l.mu.Lock()
	term := l.known.term
	l.mu.Unlock()

	addresses, answers := l.Addresses(), make(chan answer)
	asked := 0
	ask := func(count int) {
		for ; asked < count; asked++ {
			go l.poll(ctx, addresses[asked], term, answers)
		}
	}
	if ask(1); term > 0 {
		ask(len(addresses))
	}
	hedge := time.NewTimer(headStart)
	defer hedge.Stop()
	faults := map[string]error{}
	for {
		select {
		case <-ctx.Done():
			return sighting{}, l.Outage()
		case <-hedge.C:
		case got := <-answers:
			if got.leader != "" || errors.Is(got.err, ErrClosed) {
				return got.sighting, got.err
			}
			if faults[got.witness] = got.err; len(faults) == len(addresses) {
				if err := rejection(faults); err != nil {
					return sighting{}, err
				}
			}
		}
		ask(len(addresses))
	}
}

// Successor waits for a leader of a later term than server's, which Leader then returns too.
// It is how a caller gets away from a frozen leader. It fails only when ctx ends.
func (l *Locator) Successor(ctx context.Context, server Server) (Server, error) {
	if err := l.awaitChange(ctx, server, false); err != nil {
		return Server{}, err
	}
	return l.Leader(ctx)
}

// awaitChange returns nil when a later term has a leader or, if asked, when server stops answering.
func (l *Locator) awaitChange(ctx context.Context, server Server, orSilence bool) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	answers := make(chan answer)
	for _, address := range l.Addresses() {
		go l.poll(ctx, address, server.Term, answers)
	}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case got := <-answers:
			if got.leader != "" && got.term > server.Term {
				l.remember(got.sighting)
				return nil
			}
			if orSilence && got.witness == server.Address && status.Code(got.err) == codes.DeadlineExceeded {
				return nil
			}
		}
	}
}

// poll keeps asking one server for a leader after term.
func (l *Locator) poll(ctx context.Context, address string, term uint64, answers chan<- answer) {
	wait, pause := electionWait, firstPause
	for {
		began := time.Now()
		got := l.ask(ctx, address, term, wait)
		select {
		case answers <- got:
		case <-ctx.Done():
			return
		}
		if got.err == nil {
			wait, pause = min(2*wait, longestWait), firstPause
		} else {
			pause = min(2*pause, longestPause)
		}
		select {
		case <-time.After(pause/2 + rand.N(pause/2) - time.Since(began)):
		case <-ctx.Done():
			return
		}
	}
}

func (l *Locator) ask(ctx context.Context, address string, term uint64, wait time.Duration) answer {
	got := answer{sighting: sighting{witness: address}}
	conn, err := l.Conn(address)
	if got.err = err; err != nil {
		return got
	}
	// A timer, not a deadline: ctx's own deadline must not pass for the server's silence.
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(wait+answerTimeout, cancel).Stop()
	leader, err := api.NewJobTrackerClient(conn).FindLeader(limited, &api.FindLeaderRequest{AfterTerm: term, WaitMs: wait.Milliseconds()})
	if deadline, ok := ctx.Deadline(); err != nil && (ctx.Err() != nil || ok && !time.Now().Before(deadline)) {
		got.err = context.Canceled
		return got
	}
	if err != nil && limited.Err() != nil {
		err = status.Error(codes.DeadlineExceeded, "no answer")
		_ = conn.Close() // Its peer may be gone for good, and the name may have a new address.
	}
	l.Learn(leader.GetServers())
	l.mu.Lock()
	l.faults[address] = err
	l.mu.Unlock()
	got.leader, got.term, got.err = leader.GetAddress(), leader.GetTerm(), err
	return got
}
