package attempt

import (
	"bytes"
	"compress/gzip"
	"context"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

func TestAFailureExplainsItself(t *testing.T) {
	for name, test := range map[string]struct {
		script string
		args   []string
		cause  api.Cause
		says   string
		stderr string
	}{
		"status":     {script: "echo partial; echo why >&2; exit 37", cause: api.Cause_CAUSE_EXIT_STATUS, says: "the mapper `m` exited with status 37", stderr: "why\n"},
		"like grep":  {script: "exit 1", cause: api.Cause_CAUSE_EXIT_STATUS, says: "stream.non.zero.exit.is.failure=false"},
		"signal":     {script: "kill -TERM $$", args: []string{"-D", "stream.non.zero.exit.is.failure=false"}, cause: api.Cause_CAUSE_SIGNAL, says: "SIGTERM"},
		"idle":       {script: "exec sleep 300", args: []string{"-D", "mapred.task.timeout=20"}, cause: api.Cause_CAUSE_TIMEOUT, says: "mapreduce.task.timeout"},
		"combiner":   {script: "cat", args: []string{"-combiner", "sh -c 'printf oops >&2; exit 2'"}, cause: api.Cause_CAUSE_EXIT_STATUS, says: "the combiner", stderr: "oops"},
		"aggregate":  {script: "cat", args: []string{"-reducer", "aggregate"}, says: `the key "line" is not TYPE:id`},
		"CRLF":       {script: "#!/bin/sh\r\ncat\r\n", says: "m has Windows line ends"},
		"CRLF env":   {script: "#!/usr/bin/env sh\r\ncat\r\n", says: "m has Windows line ends"},
		"BOM":        {script: "\uFEFF#!/bin/sh\ncat\n", says: "byte order mark"},
		"UTF-16":     {script: "\xff\xfe#\x00!\x00", says: "UTF-16"},
		"no python":  {script: "#! /no/such/python -u\n", says: "names /no/such/python"},
		"other CPU":  {script: "\x7fELF\x00\x00", says: "another kind of machine"},
		"a pipeline": {script: "cat", args: []string{"-combiner", "false | sort"}, cause: api.Cause_CAUSE_EXIT_STATUS, says: "so | was a plain argument"},
		"CRLF in sh": {script: "exit 3 #\r\n", args: []string{"-mapper", "sh -e m"}, cause: api.Cause_CAUSE_EXIT_STATUS, says: "m has Windows line ends"},
		"no program": {script: "cat", args: []string{"-combiner", "no-such-program"}, says: "no-such-program is neither a shipped file nor on the tracker's PATH"},
	} {
		t.Run(name, func(t *testing.T) {
			b := newBench(t)
			b.shipped = map[string]string{"m": test.script}
			result := b.run(b.streaming([]string{"line\n"}, append(test.args, "-mapper", "m")...))
			failure := result.Failure
			if result.Outcome != api.Outcome_OUTCOME_FAILED || !result.Clean || failure.Cause != test.cause ||
				!strings.Contains(failure.Message, test.says) || string(failure.StderrTail) != test.stderr || !strings.HasSuffix(failure.Input, "/in/a") {
				t.Errorf("got %v", result)
			}
			if tasks, _ := b.store.Held(1); len(tasks) > 0 {
				t.Error("the failed map left an output")
			}
		})
	}
}

func TestADebugScriptAddsToTheFailure(t *testing.T) {
	b := newBench(t)
	b.shipped = map[string]string{"d": "echo $1; cat $2 $3; grep -c 'status 7' $4; grep -c mapred.job.name $5; exit 1"}
	result := b.run(b.streaming([]string{"a\n"}, "-mapper", "sh -c 'echo why >&2; exit 7'", "-mapdebug", "d first", "-reducedebug", "false"))
	if want := "why\n[the debug script `d first`]\nfirst\nwhy\n1\n1\n"; result.Failure.GetExitStatus() != 7 || string(result.Failure.StderrTail) != want {
		t.Errorf("got %v", result)
	}
}

func TestDamagedInputFailsEvenAMapperThatStopsEarly(t *testing.T) {
	var packed bytes.Buffer
	zipper, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	b := newBench(t)
	_, err := zipper.Write(bytes.Repeat([]byte("line\n"), 1<<20))
	b.must(err)
	b.must(zipper.Close())
	job := b.streaming(nil, "-mapper", "true")
	b.must(os.WriteFile(filepath.Join(b.dir, "in", "cut.gz"), packed.Bytes()[:packed.Len()-4], 0o644))
	if result := b.run(job); succeeded(result) || !strings.Contains(result.Failure.Message, "cut.gz") {
		t.Errorf("got %v", result)
	}
}

func TestDamagedInputEndsTheJobUnlessFailuresAreTolerated(t *testing.T) {
	for percent, want := range map[string]api.Outcome{"0": api.Outcome_OUTCOME_FATAL, "50": api.Outcome_OUTCOME_FAILED} {
		b := newBench(t)
		job := b.streaming(nil, "-D", "mapred.max.map.failures.percent="+percent)
		b.must(os.WriteFile(filepath.Join(b.dir, "in", "plain.gz"), []byte("not compressed\n"), 0o644))
		if result := b.run(job); result.Outcome != want {
			t.Errorf("with %s%%: got %v", percent, result)
		}
	}
}

func TestCancellingKillsTheProgramAndDropsItsFiles(t *testing.T) {
	b := newBench(t)
	started := filepath.Join(b.dir, "started")
	b.must(syscall.Mkfifo(started, 0o600))
	job := b.streaming([]string{strings.Repeat("line\n", 1<<20)}, "-reducer", "NONE", "-mapper",
		`sh -c 'echo x > "${mapred_work_output_dir#file:}/side"; echo > `+started+`; sleep 300'`)
	splits := b.attempt(t.Context(), job, api.TaskKind_SETUP, 0, nil).Splits
	ctx, cancel := context.WithCancel(t.Context())
	go func() {
		defer cancel()
		_, _ = os.ReadFile(started)
	}()
	result := b.attempt(ctx, job, api.TaskKind_MAP, 0, splits[0])
	left, _ := filepath.Glob(filepath.Join(b.dir, ".*", "*", "side"))
	if result.Outcome != api.Outcome_OUTCOME_KILLED || !result.Clean || len(left) > 0 {
		t.Errorf("got %v, and left %v", result, left)
	}
}

func TestAReduceThatCannotHaveItsMaps(t *testing.T) {
	b := newBench(t)
	job := b.streaming([]string{"a\n"})
	b.attempt(t.Context(), job, api.TaskKind_MAP, 0, b.attempt(t.Context(), job, api.TaskKind_SETUP, 0, nil).Splits[0])
	b.store.Drop(api.AttemptKey{Job: 1})
	if result := b.attempt(t.Context(), job, api.TaskKind_REDUCE, 0, nil); result.Outcome != api.Outcome_OUTCOME_FETCH_FAILED || len(result.Unfetchable) != 1 {
		t.Errorf("with a lost output: %v", result)
	}
	b.refusal = api.Refuse(api.Refusal_MAPS_PENDING, "a map is running again")
	if result := b.attempt(t.Context(), job, api.TaskKind_REDUCE, 0, nil); result.Outcome != api.Outcome_OUTCOME_KILLED {
		t.Errorf("with a map pending: %v", result)
	}
}
