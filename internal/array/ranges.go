package array

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/jobtracker/jobtracker/api"
)

// maxDigits keeps the distance between two numbers within an int64.
const maxDigits = 18

// ParseRanges reads a comma list of N, FIRST-LAST and FIRST-LAST:STEP, and counts the items.
// A leading zero, as in 001-100, pads the items to that width.
func ParseRanges(text string) (ranges []*api.NumberRange, count uint32, err error) {
	for part := range strings.SplitSeq(text, ",") {
		first, last, step, width, ok := parseRange(strings.TrimSpace(part))
		if !ok {
			return nil, 0, fmt.Errorf("bad range %q: write N, FIRST-LAST or FIRST-LAST:STEP with whole numbers, such as 1-100 or 0-90:10,99", part)
		}
		if last < first {
			return nil, 0, fmt.Errorf("bad range %q: it ends before it begins", part)
		}
		items := (last-first)/step + 1
		if items > api.MaxTasks-int64(count) {
			return nil, 0, fmt.Errorf("an array has at most %d items: split the range %q", api.MaxTasks, text)
		}
		count += uint32(items)
		ranges = append(ranges, &api.NumberRange{First: first, Step: step, Count: uint32(items), Width: width})
	}
	return ranges, count, nil
}

func parseRange(text string) (first, last, step int64, width uint32, ok bool) {
	ok = true
	number := func(text string) int64 {
		text = strings.TrimSpace(text)
		n, err := strconv.ParseInt(text, 10, 64)
		ok = ok && err == nil && len(text) <= maxDigits
		return n
	}
	bounds, stepText, stepped := strings.Cut(text, ":")
	if step = 1; stepped {
		step = number(stepText)
	}
	firstText, lastText := bounds, bounds
	if dash := strings.LastIndex(bounds, "-"); dash > 0 {
		dash = 1 + strings.Index(bounds[1:], "-") // The first byte may be a sign.
		firstText, lastText = strings.TrimSpace(bounds[:dash]), bounds[dash+1:]
	}
	if len(firstText) > 1 && firstText[0] == '0' {
		width = uint32(len(firstText))
	}
	first, last = number(firstText), number(lastText)
	return first, last, step, width, ok && step > 0
}
