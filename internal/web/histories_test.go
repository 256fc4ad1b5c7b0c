package web

import (
	"context"
	"testing"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/web/timeline"
)

func TestPartOfAHistoryIsShownAsOfItsLastEvent(t *testing.T) {
	id, err := api.ParseJobID(finish(t, "--", "true"))
	if err != nil {
		t.Fatal(err)
	}
	status, err := running.Client.Status(t.Context(), id)
	if err != nil {
		t.Fatal(err)
	}
	lastUs := status.EndedUs
	status.Events, status.EndedUs = 2*status.Events, 2*lastUs // As if as much again were still to be read.
	hs := newHistories(t.Context(), running.Client)
	var read float64
	var shownAsOfUs int64
	for read == 0 && err == nil {
		read, err = hs.read(t.Context(), status, func(_ *timeline.Table, asOfUs int64) { shownAsOfUs = asOfUs })
	}
	if err != nil || read != 0.5 || shownAsOfUs != lastUs {
		t.Errorf("%v is read, as of %d and not %d: %v", read, shownAsOfUs, lastUs, err)
	}
}

func TestKeptHistoriesAreBounded(t *testing.T) {
	hs := newHistories(context.Background(), nil)
	find := func(seq, events uint64) *history {
		id := &api.JobID{Seq: seq}
		return hs.find(&api.JobStatus{Id: id, Uid: id.Name(), Events: events})
	}
	first, second := find(0, 10), find(1, 10)
	for seq := range uint64(maxHistories) {
		find(0, 10)
		find(2+seq, 10)
	}
	if len(hs.kept) != maxHistories || find(0, 10) != first || second.ctx.Err() == nil {
		t.Errorf("%d are kept, or the wrong ones", len(hs.kept))
	}
	if huge := find(99, maxKeptEvents+1); len(hs.kept) != 1 || hs.kept[0] != huge {
		t.Errorf("%d are kept with a huge one", len(hs.kept))
	}
}
