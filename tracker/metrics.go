package tracker

import (
	"errors"
	"strings"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/metrics"
	"github.com/jobtracker/jobtracker/tracker/ledger"
)

// outcomeCounters is empty when no metrics are served.
type outcomeCounters map[api.Outcome]metrics.Counter

func (c outcomeCounters) count(outcome api.Outcome) {
	if counter, ok := c[outcome]; ok {
		counter.Add(1)
	}
}

func (t *Tracker) serveMetrics() error {
	address := t.config.Settings.MetricsListen
	if address == "" {
		return nil
	}
	set := metrics.New()
	t.outcomes = outcomeCounters{}
	for _, outcome := range []api.Outcome{
		api.Outcome_OUTCOME_SUCCEEDED, api.Outcome_OUTCOME_FAILED, api.Outcome_OUTCOME_FATAL,
		api.Outcome_OUTCOME_KILLED, api.Outcome_OUTCOME_UNFIT, api.Outcome_OUTCOME_FETCH_FAILED,
	} {
		label := strings.ToLower(strings.TrimPrefix(outcome.String(), "OUTCOME_"))
		t.outcomes[outcome] = set.Counter("tracker_attempts_ended_total", "Attempts that ran here.", "outcome", label)
	}
	count := func(name, help string, pick func(ledger.Census) int) {
		set.Gauge(name, help, func() float64 {
			t.mu.Lock()
			defer t.mu.Unlock()
			return float64(pick(t.ledger.Census()))
		})
	}
	count("tracker_slots_used", "Slots that running attempts hold.", func(c ledger.Census) int { return c.UsedSlots })
	count("tracker_attempts_running", "Running attempts.", func(c ledger.Census) int { return c.Running })
	count("tracker_attempts_queued", "Attempts that wait for room.", func(c ledger.Census) int { return c.Queued })
	count("tracker_results_held", "Results that the leader has not acknowledged.", func(c ledger.Census) int { return c.HeldResults })
	set.Gauge("tracker_slots", "Slots offered.", func() float64 { return float64(t.info.Capacity.Slots) })
	set.Gauge("tracker_log_bytes", "Space that the logs of ended attempts take.", func() float64 { return float64(t.logs.Bytes()) })
	set.Flag("tracker_connected", "Whether a leader has welcomed the tracker.", t.link.Connected)
	set.Flag("tracker_fit", "Whether the tracker takes work.", func() bool { return t.unfit() == "" })
	set.CounterFunc("tracker_connections_total", "Streams that a leader accepted.", func() float64 { return float64(t.link.Welcomes()) })

	stop, err := set.Serve(address, t.holder, t.ready)
	if err == nil {
		t.onClose(stop)
	}
	return err
}

func (t *Tracker) unfit() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ledger.Unfit()
}

func (t *Tracker) ready() error {
	if !t.link.Connected() {
		return errors.New("not connected to a leader")
	}
	if unfit := t.unfit(); unfit != "" {
		return errors.New(unfit)
	}
	return nil
}
