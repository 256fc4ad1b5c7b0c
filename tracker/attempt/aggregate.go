package attempt

import (
	"bytes"
	"context"
	"fmt"
	"strings"
)

// aggregator folds the values of one key of "-reducer aggregate". It starts afresh after partial or report.
type aggregator interface {
	add(value []byte, times int) error
	// partial emits values that stand for all those added.
	partial(emit func(value []byte) error) error
	report(to []byte) []byte
}

const aggregatorNames = "LongValueSum, LongValueMax, LongValueMin, DoubleValueSum, StringValueMax, StringValueMin, UniqValueCount or ValueHistogram"

func newAggregator(name string) aggregator {
	switch strings.ToLower(name) {
	case "longvaluesum":
		return &longFold{fold: func(total, value, times int64) int64 { return total + value*times }}
	case "longvaluemax":
		return &longFold{fold: func(most, value, _ int64) int64 { return max(most, value) }, startsAtFirst: true}
	case "longvaluemin":
		return &longFold{fold: func(least, value, _ int64) int64 { return min(least, value) }, startsAtFirst: true}
	case "doublevaluesum":
		return &doubleSum{}
	case "stringvaluemax":
		return &stringExtreme{sign: 1}
	case "stringvaluemin":
		return &stringExtreme{sign: -1}
	case "uniqvaluecount":
		return &distinctValues{}
	case "valuehistogram":
		return &distinctValues{histogram: true}
	}
	return nil
}

// aggregation is Hadoop's ValueAggregatorReducer, or its combiner. Keys are "Type:id".
type aggregation struct {
	combining bool
	emit      emit

	key        []byte
	typeName   string
	aggregator aggregator
	text       []byte
}

func aggregate(ctx context.Context, in source, combining bool, emit emit) error {
	a := aggregation{combining: combining, emit: emit}
	if err := in.each(ctx, a.add); err != nil {
		return err
	}
	return a.endKey()
}

func (a *aggregation) add(key, value []byte, times int) error {
	if a.aggregator == nil || !bytes.Equal(key, a.key) {
		if err := a.endKey(); err != nil {
			return err
		}
		if err := a.beginKey(key); err != nil {
			return err
		}
	}
	if a.passing() {
		return repeat(a.emit, key, value, times)
	}
	if err := a.aggregator.add(value, times); err != nil {
		return fmt.Errorf("aggregate %s: %w", excerpt(key), err)
	}
	return nil
}

// passing is true of doubles in a combiner: their sum depends on its grouping, which would vary with splits and spills.
func (a *aggregation) passing() bool {
	_, rounds := a.aggregator.(*doubleSum)
	return rounds && a.combining
}

func (a *aggregation) beginKey(key []byte) error {
	a.key = append(a.key[:0], key...)
	name, _, found := bytes.Cut(key, []byte{':'})
	if string(name) != a.typeName {
		a.typeName, a.aggregator = string(name), newAggregator(string(name))
	}
	if !found || a.aggregator == nil {
		return fmt.Errorf("aggregate: the key %s is not TYPE:id, where TYPE is %s; mend the mapper's output", excerpt(key), aggregatorNames)
	}
	return nil
}

func (a *aggregation) endKey() error {
	switch {
	case a.aggregator == nil || a.passing():
		return nil
	case a.combining:
		return a.aggregator.partial(func(value []byte) error { return a.emit(a.key, value) })
	}
	a.text = a.aggregator.report(a.text[:0])
	return a.emit(a.key[len(a.typeName)+1:], a.text)
}

// excerpt quotes the start of a record for a message.
func excerpt(text []byte) string {
	const most = 100
	if len(text) > most {
		return fmt.Sprintf("%q...", text[:most])
	}
	return fmt.Sprintf("%q", text)
}
