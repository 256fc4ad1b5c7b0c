package attempt

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
)

func parseLong(text []byte) (int64, error) {
	n, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is not a whole number of 64 bits; mend the mapper's output, or use DoubleValueSum", excerpt(text))
	}
	return n, nil
}

// longFold wraps around as Java's long does.
type longFold struct {
	fold          func(sofar, value, times int64) int64
	startsAtFirst bool

	sofar int64
	begun bool
	text  []byte
}

func (f *longFold) add(text []byte, times int) error {
	value, err := parseLong(text)
	if f.startsAtFirst && !f.begun {
		f.sofar, f.begun = value, true
	}
	f.sofar = f.fold(f.sofar, value, int64(times))
	return err
}

func (f *longFold) partial(emit func([]byte) error) error {
	f.text = f.report(f.text[:0])
	return emit(f.text)
}

func (f *longFold) report(to []byte) []byte {
	to = strconv.AppendInt(to, f.sofar, 10)
	f.sofar, f.begun = 0, false
	return to
}

type doubleSum struct{ sum float64 }

func (d *doubleSum) add(text []byte, times int) error {
	// Java allows space around a number, and a suffix for its type.
	number := bytes.TrimSpace(text)
	if last := len(number) - 1; last > 0 && strings.IndexByte("dDfF", number[last]) >= 0 && number[last-1] <= '9' {
		number = number[:last]
	}
	value, err := strconv.ParseFloat(string(number), 64)
	if err != nil && !errors.Is(err, strconv.ErrRange) {
		return fmt.Errorf("%s is not a number; mend the mapper's output", excerpt(text))
	}
	for range times {
		d.sum += value
	}
	return nil
}

func (d *doubleSum) partial(emit func([]byte) error) error { return emit(d.report(nil)) }

func (d *doubleSum) report(to []byte) []byte {
	to = appendJavaDouble(to, d.sum)
	d.sum = 0
	return to
}

// appendJavaDouble writes as Double.toString does: 3.0, 0.001, 1.0E7, 1.0E-4.
func appendJavaDouble(to []byte, x float64) []byte {
	switch {
	case math.IsNaN(x):
		return append(to, "NaN"...)
	case math.IsInf(x, 1):
		return append(to, "Infinity"...)
	case math.IsInf(x, -1):
		return append(to, "-Infinity"...)
	}
	format := byte('E')
	if size := math.Abs(x); size == 0 || 1e-3 <= size && size < 1e7 {
		format = 'f'
	}
	digits, exponent, scientific := strings.Cut(strconv.FormatFloat(x, format, -1, 64), "E")
	if to = append(to, digits...); !strings.Contains(digits, ".") {
		to = append(to, ".0"...)
	}
	if power, err := strconv.Atoi(exponent); scientific && err == nil {
		to = strconv.AppendInt(append(to, 'E'), int64(power), 10)
	}
	return to
}

type stringExtreme struct {
	sign  int
	best  []byte
	begun bool
}

func (s *stringExtreme) add(value []byte, _ int) error {
	if !s.begun || compareUTF16(value, s.best)*s.sign > 0 {
		s.best, s.begun = append(s.best[:0], value...), true
	}
	return nil
}

func (s *stringExtreme) partial(emit func([]byte) error) error {
	s.begun = false
	return emit(s.best)
}

func (s *stringExtreme) report(to []byte) []byte {
	s.begun = false
	return append(to, s.best...)
}

// compareUTF16 orders UTF-8 text as Java orders strings. That differs from the order of bytes only in that
// U+E000 to U+FFFF, which begin with 0xEE or 0xEF, follow the characters past U+FFFF.
func compareUTF16(a, b []byte) int {
	rank := func(c byte) int {
		if c == 0xEE || c == 0xEF {
			return int(c) + 0x100
		}
		return int(c)
	}
	return slices.CompareFunc(a, b, func(x, y byte) int { return rank(x) - rank(y) })
}

const (
	// maxDistinctBytes bounds the distinct values of one key, which are held in the tracker's memory.
	maxDistinctBytes   = 512 << 20
	distinctEntryBytes = 64
)

// distinctValues is UniqValueCount, or ValueHistogram, whose values are "item" or "item TAB count".
type distinctValues struct {
	histogram bool
	places    map[string]int
	counts    []int64
	heldBytes int
}

func (d *distinctValues) add(item []byte, times int) (err error) {
	count := int64(1)
	if tab := bytes.LastIndexByte(item, '\t'); d.histogram && tab >= 0 {
		if count, err = parseLong(item[tab+1:]); err != nil {
			return err
		}
		item = item[:tab]
	}
	place, known := d.places[string(item)]
	if !known {
		if d.heldBytes += len(item) + distinctEntryBytes; d.heldBytes > maxDistinctBytes {
			return fmt.Errorf("its distinct values pass the limit of %d MiB; make the value a part of the key, and count keys in a second job", maxDistinctBytes>>20)
		}
		if d.places == nil {
			d.places = map[string]int{}
		}
		place = len(d.counts)
		d.places[string(item)], d.counts = place, append(d.counts, 0)
	}
	d.counts[place] += count * int64(times)
	return nil
}

func (d *distinctValues) reset() { d.places, d.counts, d.heldBytes = nil, d.counts[:0], 0 }

func (d *distinctValues) partial(emit func([]byte) error) error {
	defer d.reset()
	var text []byte
	for _, item := range slices.Sorted(maps.Keys(d.places)) {
		if text = append(text[:0], item...); d.histogram {
			text = strconv.AppendInt(append(text, '\t'), d.counts[d.places[item]], 10)
		}
		if err := emit(text); err != nil {
			return err
		}
	}
	return nil
}

func (d *distinctValues) report(to []byte) []byte {
	defer d.reset()
	n := len(d.counts)
	if to = strconv.AppendInt(to, int64(n), 10); !d.histogram {
		return to
	}
	slices.Sort(d.counts)
	var total int64
	for _, count := range d.counts {
		total += count
	}
	mean, squares := float64(total)/float64(n), 0.0
	for _, count := range d.counts {
		off := float64(count) - mean
		squares += float64(off * off) // The conversion forbids a fused multiply-add, which rounds otherwise than Java.
	}
	to = fmt.Appendf(to, "\t%d\t%d\t%d\t", d.counts[0], d.counts[n/2], d.counts[n-1])
	return appendJavaDouble(append(appendJavaDouble(to, mean), '\t'), math.Sqrt(squares/float64(n)))
}
