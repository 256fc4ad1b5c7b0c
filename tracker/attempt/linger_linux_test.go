package attempt

import "testing"

func TestAChildAtWorkMayFinishItsOutput(t *testing.T) {
	b := newBench(t)
	b.shipped = map[string]string{"m": "sleep 300 &\n{ timeout 0.8 sh -c 'while :; do :; done'; echo late; } &\necho early\n"}
	if got, _ := b.output(b.streaming([]string{""}, "-mapper", "m")); got != "early\t\nlate\t\n" {
		t.Errorf("got %q", got)
	}
}
