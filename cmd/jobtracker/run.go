package main

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/array"
)

func (a *app) runCommand() *cobra.Command {
	var (
		how     launch
		items   itemSource
		retries uint16
		request = array.NewRequest()
	)
	cmd := &cobra.Command{
		Use:   "run [flags] -- COMMAND [ARG...]",
		Short: "Run a command, or one for each item of a range or a list",
		Long: `Run a command, or one for each item of a range or a list.

{} in an argument and $JOBTRACKER_ITEM give the item. No shell reads it, so it stays one argument.
If the command needs a {} of its own, -I names another placeholder.
Each task runs in a private folder that holds the shipped files, with its tracker's environment.
A command such as ./script is shipped too. Each task's stdout is printed whole when it succeeds.`,
		Example: `  jobtracker run --array 1-100 -- echo item {}
  jobtracker run --array 0-90:10 --keep-going --output results -- ./simulate.py --angle {}
  find . -name '*.log' | jobtracker run --items - --workdir . -- gzip {}
  jobtracker run --items urls.txt --retries 2 -- sh -c 'curl -fsS "$1" | wc -c' sh {}
  jobtracker run --items folders.txt --workdir . -I @@ -- find @@ -name '*.log' -exec gzip {} +`,
		Args:                  arguments(1, math.MaxInt),
		DisableFlagsInUseLine: true,
		SuggestFor:            []string{"submit"},
		RunE: func(cmd *cobra.Command, args []string) error {
			if request.Command = args; cmd.Flags().Changed("retries") {
				request.SetRetries(retries)
			}
			if err := refuseEmpty(cmd.Flags(), "array", "items", "output", "workdir", "placeholder"); err != nil {
				return err
			}
			if request.Ranges != "" && items.path != "" {
				return errors.New("give --array or --items, not both; for a grid, list each combination as an item")
			}
			if how.keepOrder && how.detach {
				return errors.New("a detached job prints nothing to put in order; give --keep-order to `jobtracker job wait` instead")
			}
			return a.runArray(cmd.Context(), request, items, how)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.SortFlags = false
	flags.StringVar(&request.Ranges, "array", "", "the items as a `RANGE`: 1-100, 0-90:10, 001-100, 1-5,9")
	items.addFlags(flags)
	flags.StringVarP(&request.Placeholder, "placeholder", "I", "", "this `TEXT` stands for the item, and {} is passed as it is")
	flags.StringVar(&request.Output, "output", "", "commit each task's stdout to a file in this new `DIR`")
	flags.BoolVarP(&how.keepOrder, "keep-order", "k", false, "print the tasks' stdout in the order of their items")
	flags.BoolVar(&request.KeepGoing, "keep-going", false, "go on past failed items, and keep the output of the others")
	flags.Uint16Var(&retries, "retries", 0, "run a failed item up to `N` more times; 0 means at most once, also if its tracker is lost")
	how.addFlags(flags)
	addPlacementFlags(flags, request)
	offer(cmd, "priority", priorities...)
	return cmd
}

func addPlacementFlags(flags *pflag.FlagSet, r *array.Request) {
	policy := r.Spec.Map
	flags.Uint32VarP(&policy.MaxParallel, "max-parallel", "j", 0, "run at most `N` tasks at once")
	flags.Var(millisecondsFlag(&policy.RunTimeoutMs), "timeout", "fail an attempt that runs longer than this `DURATION`, such as 90s or 2h")
	flags.StringArrayVar(&r.Files, "file", nil, "ship a file, given as `PATH[#NAME]` or a URI, into the working folder")
	flags.StringArrayVar(&r.Archives, "archive", nil, "ship a zip or tar file, given as `PATH[#NAME]` or a URI, and unpack it there")
	flags.StringVar(&r.WorkDir, "workdir", "", "run in this `DIR`, which every tracker must see, and not in a private one")
	flags.StringArrayVar(&r.Env, "env", nil, "set `NAME=VALUE`; NAME alone passes on its value here")
	flags.StringVar(&r.Spec.Name, "name", "", "the job's `NAME` (default: its program)")
	flags.StringVar(&r.Spec.Queue, "queue", "", "submit to this `QUEUE`")
	flags.Var(parsed[api.Priority]{&r.Spec.Priority, parsePriority}, "priority", "the job's `PRIORITY`: VERY_HIGH, HIGH, NORMAL, LOW or VERY_LOW")
	flags.Uint32Var(&policy.Resources.Slots, "slots", 0, "each task takes `N` slots (default 1)")
	flags.Var(parsed[uint64]{&policy.Resources.MemoryBytes, humanize.ParseBytes}, "memory", "each task reserves and may use this `SIZE`, such as 2GiB")
	flags.StringArrayVar(&r.Resources, "resource", nil, "each task holds `NAME=N` of a named resource, such as gpu=1")
	flags.StringArrayVar(&r.Spec.Labels, "label", nil, "run only on trackers with this `LABEL`, such as zone=a")
	flags.BoolVar(&policy.Backups, "backups", false, "back slow tasks up; for commands that are safe to run twice")
	flags.StringVar(&r.Spec.NotificationUrl, "notify", "", "call this `URL` when the job ends")
}

// refuseEmpty catches an unset shell variable, which would pass for a flag left out.
func refuseEmpty(flags *pflag.FlagSet, names ...string) error {
	for _, name := range names {
		if flag := flags.Lookup(name); flag.Changed && flag.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

func (a *app) runArray(ctx context.Context, request *array.Request, items itemSource, how launch) error {
	s, err := a.connectOrEmbed()
	if err != nil {
		return err
	}
	defer s.close()
	resolver, err := s.resolver()
	if err != nil {
		return err
	}
	if request.Items, err = a.readItems(items); err != nil {
		return err
	}
	job, err := request.Job(resolver)
	if errors.Is(err, array.ErrNoItems) {
		return fmt.Errorf("%w; give --array or --items before the command or, if it is meant as it stands, name another placeholder, as with -I @@", err)
	}
	if err != nil {
		return err
	}
	return a.launch(ctx, s, job, how)
}

// itemSource is a list of items in a file, or on stdin.
type itemSource struct {
	path string
	null bool
}

func (s *itemSource) addFlags(flags *pflag.FlagSet) {
	flags.StringVar(&s.path, "items", "", "the items, one a line, in this `FILE`; - is stdin")
	flags.BoolVarP(&s.null, "null", "0", false, "NUL bytes separate the items, as from find -print0")
}

func (a *app) readItems(s itemSource) ([]byte, error) {
	switch {
	case s.path == "" && s.null:
		return nil, errors.New("--null needs --items FILE, or --items - for stdin")
	case s.path == "":
		return nil, nil
	}
	source, err := a.open(s.path)
	if err != nil {
		return nil, fmt.Errorf("--items: %w", err)
	}
	defer source.Close()
	read := array.ReadLines
	if s.null {
		read = array.ReadNulls
	}
	items, err := read(source)
	if err != nil {
		return nil, fmt.Errorf("--items %s: %w", s.path, err)
	}
	return items, nil
}
