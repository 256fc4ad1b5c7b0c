package attempt

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/jobtracker/jobtracker/api"
)

func sift(text string, pieceBytes int) (reports []string, log, tail string) {
	sieve := stderrSieve{
		prefix: "reporter:",
		report: func(line string) { reports = append(reports, strings.TrimRight(line, "\r\n")) },
		log:    func(text []byte) { log += string(text) },
	}
	for piece := range slices.Chunk([]byte(text), pieceBytes) {
		_, _ = sieve.Write(piece)
	}
	sieve.finish()
	return reports, log, string(sieve.tail)
}

const mixedStderr = "one\r\nreporter:status:a\r\n\n reporter:status:b\nreporter:other\n50%\rreporter:counter:g,n,1\nrep\nreporter:status:last"

func TestReportsAreTakenOutOfTheLog(t *testing.T) {
	reports, log, _ := sift(mixedStderr, 1000)
	if !slices.Equal(reports, []string{"status:a", "counter:g,n,1", "status:last"}) || log != "one\r\n\n reporter:status:b\nreporter:other\n50%\rrep\n" {
		t.Errorf("got %q and %q", reports, log)
	}
}

func TestAnEndlessReportIsOrdinaryText(t *testing.T) {
	text := "reporter:status:" + strings.Repeat("x", 2*maxReportBytes) + "end"
	if reports, log, tail := sift(text, 5000); len(reports) > 0 || log != text || tail != text[len(text)-api.MaxStderrTailBytes:] {
		t.Errorf("got %d reports, %d bytes of log and %d of tail", len(reports), len(log), len(tail))
	}
}

func FuzzSiftingDoesNotDependOnThePieces(f *testing.F) {
	for size := range uint8(12) {
		f.Add(mixedStderr, size)
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		wantReports, wantLog, _ := sift(text, len(text)+1)
		if reports, log, tail := sift(text, int(size)+1); !slices.Equal(reports, wantReports) || log != wantLog || !strings.HasSuffix(log, tail) {
			t.Errorf("got %q and %q, want %q and %q", reports, log, wantReports, wantLog)
		}
	})
}

func TestCounterLines(t *testing.T) {
	for line, want := range map[string]int64{
		"g,n,5\n": 5, "g,n,+5": 5, "g,n,-5 \r": -5, "g,n,5,": 5, "g,n, 5": 0, "g,n,5,6": 0, "g,5": 0, "g,n,1.5": 0, "g,n,99999999999999999999": 0,
	} {
		r := &run{result: &api.Result{Counters: &api.Counters{}}}
		r.report("counter:" + line)
		if user := r.result.Counters.User; want == 0 && len(user) > 0 || want != 0 && (len(user) != 1 || user[0].Value != want) {
			t.Errorf("%q gave %v, want %d", line, user, want)
		}
	}
}

func TestDoublesPrintAsInJava(t *testing.T) {
	for want, x := range map[string]float64{
		"0.0": 0, "-3.0": -3, "0.001": 0.001, "9.99E-4": 0.000999, "9999999.5": 9999999.5, "1.0E7": 1e7, "-1.25E100": -1.25e100,
		"NaN": math.NaN(), "-Infinity": math.Inf(-1),
	} {
		if got := string(appendJavaDouble(nil, x)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
