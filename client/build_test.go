package client

import "testing"

func TestAJobsDefaultNameHoldsNoArguments(t *testing.T) {
	for _, words := range [][]string{{"/usr/bin/curl", "-u", "me:secret"}, {"curl -u me:secret https://example.com/a"}} {
		if name := Command(words...).Spec.Name; name != "curl" {
			t.Errorf("the job of %q is named %q, which every user can see", words, name)
		}
	}
}
