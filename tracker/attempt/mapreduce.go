package attempt

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/jobconf"
	"github.com/jobtracker/jobtracker/tracker/shuffle"
	"github.com/jobtracker/jobtracker/tracker/workspace"
)

func (r *run) runMap(ctx context.Context) error {
	work, split := r.spec.GetMapReduce(), r.assignment.GetSplit()
	r.input, r.result.InputBytes = describeSplit(split), split.GetLength()
	lines, err := r.storage().OpenSplit(ctx, split, work.GetInput())
	if err != nil {
		return err
	}
	defer lines.Close()
	in := &splitSource{run: r, lines: lines, format: work.GetInput()}
	if work.GetReduces() > 0 {
		return r.mapToShuffle(ctx, in)
	}
	if err := r.prepare(ctx, work.GetMapper()); err != nil {
		return err
	}
	return r.writePart(api.Counter_MAP_OUTPUT_RECORDS, func(part *partSink) error {
		return r.apply(ctx, step{mapper, work.GetMapper(), in, part})
	})
}

func (r *run) mapToShuffle(ctx context.Context, in source) error {
	work := r.spec.GetMapReduce()
	if isProcess(work.GetMapper()) || isProcess(work.GetCombiner()) {
		if err := r.prepare(ctx, work.GetMapper(), work.GetCombiner()); err != nil {
			return err
		}
	}
	var combine shuffle.Combiner
	if work.GetCombiner().GetKind() != nil {
		combine = func(sorted *shuffle.Records, out *shuffle.Collector) error {
			return r.apply(ctx, step{combiner, work.GetCombiner(), sortedSource{sorted, &Progress{}}, newCombinerSink(out, work)})
		}
	}
	store, task := r.shuffleTask()
	collector, err := store.Collect(ctx, task, combine)
	if err != nil {
		return err
	}
	defer collector.Close()
	if err := r.apply(ctx, step{mapper, work.GetMapper(), in, collector}); err != nil {
		return err
	}
	r.progress.enter(api.Progress_FINISHING, 0)
	if r.result.Digest, err = collector.Finish(); err != nil {
		return err
	}
	collector.Count(r.result.Counters)
	if err = r.finishStage(); err != nil {
		store.Drop(r.key)
	}
	return err
}

func (r *run) runReduce(ctx context.Context) error {
	work := r.spec.GetMapReduce()
	r.input = fmt.Sprintf("partition %d of %d", r.key.Task, work.GetReduces())
	r.progress.enter(api.Progress_SHUFFLING, 0)
	winners, err := r.winners(ctx, api.TaskKind_MAP)
	if err != nil {
		return err
	}
	store, task := r.shuffleTask()
	records, err := store.Fetch(ctx, task, winners, func(bytes int64) { r.progress.done.Add(uint64(bytes)) })
	if err != nil {
		return err
	}
	defer records.Close()
	r.result.InputBytes = uint64(records.Size())
	if err := r.prepare(ctx, work.GetReducer()); err != nil {
		return err
	}
	r.progress.enter(api.Progress_FEEDING, r.result.InputBytes)
	defer records.Count(r.result.Counters)
	return r.writePart(api.Counter_REDUCE_OUTPUT_RECORDS, func(part *partSink) error {
		s := step{reducer, work.GetReducer(), sortedSource{records, r.progress}, part}
		if s.program.GetKind() == nil {
			return s.in.writeText(ctx, part, work.GetOutputSeparator())
		}
		if records.Size() == 0 {
			s.out = discard{} // As in Hadoop, the reducer runs, but what it prints is not kept.
		}
		return r.apply(ctx, s)
	})
}

func (r *run) shuffleTask() (*shuffle.Store, shuffle.Task) {
	store, memoryBytes := r.env.Shuffle()
	return store, shuffle.Task{Attempt: r.key, Work: r.spec.GetMapReduce(), MemoryBytes: memoryBytes}
}

// prepare makes the staging folder and, if any of the programs is a process, the site in which it runs.
func (r *run) prepare(ctx context.Context, programs ...*api.Program) error {
	if !slices.ContainsFunc(programs, isProcess) {
		return r.openStage(ctx, "")
	}
	dir, err := r.env.WorkDir(ctx)
	if err != nil {
		return err
	}
	if err := r.openStage(ctx, dir); err != nil {
		return err
	}
	environ, err := jobconf.Environment(r.env.Environ(), r.spec, jobconf.Task{
		Job: r.grant.GetId(), Attempt: r.key, User: r.grant.GetUser(), Maps: r.assignment.GetMaps(),
		Split: r.assignment.GetSplit(), WorkOutputDir: r.stage.Dir(), TmpDir: filepath.Join(dir, workspace.TmpFolder),
	})
	if err != nil {
		return Fatal(err)
	}
	r.site = &site{dir: dir, files: dir, environ: environ, lastResort: searchPath(r.env.Environ())}
	return nil
}

func describeSplit(split *api.Split) string {
	if split.GetLength() == split.GetFileSize() {
		return split.GetUri()
	}
	return fmt.Sprintf("%s, bytes %d to %d", split.GetUri(), split.GetStart(), split.GetStart()+split.GetLength())
}
