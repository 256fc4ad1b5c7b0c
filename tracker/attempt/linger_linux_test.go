package attempt

import (
	"strings"
	"testing"
)

func TestAChildAtWorkMayFinishItsOutput(t *testing.T) {
	b := newBench(t)
	b.shipped = map[string]string{"m": "sleep 300 &\n{ timeout 0.8 sh -c 'while :; do :; done'; echo late; } &\necho early\n"}
	if got, _ := b.output(b.streaming([]string{""}, "-mapper", "m")); got != "early\t\nlate\t\n" {
		t.Errorf("got %q", got)
	}
}

func TestAChildThatIsCutShortFailsTheAttempt(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	b.shipped = map[string]string{"m": "{ nice timeout 60 sh -c 'while :; do :; done'; echo late; } &\n"}
	if result := b.run(b.streaming([]string{""}, "-mapper", "m")); !strings.Contains(result.GetFailure().GetMessage(), "still at work") {
		t.Errorf("got %v", result)
	}
}
