package attempt

import (
	"bytes"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

const (
	// maxReportBytes bounds a reporter line. A longer one is ordinary output.
	maxReportBytes = 64 << 10
	maxStatusBytes = 1 << 10
)

// stderrSieve takes a program's reporter lines out of its stderr, and passes the rest on as it comes.
type stderrSieve struct {
	prefix string
	report func(line string) // Gets what follows the prefix.
	log    func(text []byte)

	held       []byte // The start of a line that may yet be a report.
	ordinary   bool   // The present line is not a report.
	reportedCR bool   // A report has just ended with CR, so an LF belongs to it.
	passed     []byte
	tail       []byte
}

func (s *stderrSieve) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		end := bytes.IndexAny(rest, "\r\n") + 1
		ended := end > 0
		if !ended {
			end = len(rest)
		}
		s.take(rest[:end], ended)
		rest = rest[end:]
	}
	s.pass()
	return len(data), nil
}

// take is given a line, or a piece of one.
func (s *stderrSieve) take(piece []byte, ended bool) {
	afterCR := s.reportedCR
	if s.reportedCR = false; afterCR && piece[0] == '\n' {
		return
	}
	if !s.ordinary {
		s.held = append(s.held, piece...)
		piece = s.held
		common := min(len(piece), len(s.prefix))
		s.ordinary = string(piece[:common]) != s.prefix[:common] || len(piece) > maxReportBytes
	}
	switch {
	case s.ordinary:
		s.passed = append(s.passed, piece...)
	case ended:
		s.endReport()
		s.reportedCR = piece[len(piece)-1] == '\r'
	default:
		return
	}
	s.held, s.ordinary = s.held[:0], s.ordinary && !ended
}

func (s *stderrSieve) endReport() {
	line, prefixed := strings.CutPrefix(string(s.held), s.prefix)
	if prefixed && (strings.HasPrefix(line, "counter:") || strings.HasPrefix(line, "status:")) {
		s.report(line)
	} else {
		s.passed = append(s.passed, s.held...)
	}
}

// finish ends an unended last line.
func (s *stderrSieve) finish() {
	if len(s.held) > 0 {
		s.endReport()
		s.pass()
	}
}

func (s *stderrSieve) pass() {
	if len(s.passed) == 0 {
		return
	}
	s.log(s.passed)
	s.tail = append(s.tail, lastBytes(s.passed, api.MaxStderrTailBytes)...)
	s.tail = s.tail[:copy(s.tail, lastBytes(s.tail, api.MaxStderrTailBytes))]
	s.passed = s.passed[:0]
}

func lastBytes(text []byte, n int) []byte { return text[max(0, len(text)-n):] }

// report obeys "counter:GROUP,NAME,AMOUNT" or "status:TEXT". As in Hadoop, a malformed counter is dropped.
func (r *run) report(line string) {
	verb, text, _ := strings.Cut(line, ":")
	text = strings.TrimSpace(text)
	if verb == "status" {
		status := api.Text(text, maxStatusBytes)
		r.progress.status.Store(&status)
		return
	}
	group, text, _ := strings.Cut(text, ",")
	name, text, _ := strings.Cut(text, ",")
	if amount, err := strconv.ParseInt(strings.TrimRight(text, ","), 10, 64); err == nil {
		r.countUser(group, name, amount)
	}
}

func (r *run) countUser(group, name string, amount int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Counters.AddUser(api.Text(group, api.MaxCounterNameBytes), api.Text(name, api.MaxCounterNameBytes), amount)
}

func (r *run) count(counter api.Counter, amount int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Counters.Add(counter, amount)
}

// log never fails the attempt: its output is right without its log.
func (r *run) log(text []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.result.Counters.Add(api.Counter_STDERR_BYTES, int64(len(text)))
	_, _ = r.env.Log(api.LogStream_STDERR).Write(text)
}
