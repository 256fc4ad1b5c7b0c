package main

import (
	"strings"
	"testing"
)

func TestRespell(t *testing.T) {
	for typed, want := range map[string]string{
		"job -list":                              "job list --state prep,running",
		"job -list ALL":                          "job list",
		"--config c.yaml job -status J --json":   "job --config c.yaml --json status J",
		"job -counter J -group NAME":             "job counter -- J -group NAME",
		"job -events FROM JOB 5":                 "job history FROM --from JOB --count 5",
		"job -list-attempt-ids J MAP completed":  "job attempts J --ids --type MAP --state succeeded",
		"job status J":                           "job status J",
		"job --help":                             "job --help",
		"job -h":                                 "job -h",
		"run --name job -- echo -status --json":  "run --name job -- echo -status --json",
		"streaming -input job -mapper -list all": "streaming -input job -mapper -list all",
	} {
		args, _, err := respell(strings.Fields(typed))
		if got := strings.Join(args, " "); got != want || err != nil {
			t.Errorf("%q became %q, %v; want %q", typed, got, err, want)
		}
	}
}
