package jobconf

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/keyspec"
	"github.com/jobtracker/jobtracker/internal/storage/paths"
)

var inputFormats = map[string]api.Input_Format{
	"TextInputFormat": api.Input_TEXT, "KeyValueTextInputFormat": api.Input_KEY_VALUE, "NLineInputFormat": api.Input_N_LINE,
}

// codecs is keyed by a class's name in lower case, less "codec".
var codecs = map[string]api.Codec{
	"default": api.Codec_DEFLATE, "deflate": api.Codec_DEFLATE, "gzip": api.Codec_GZIP, "bzip2": api.Codec_BZIP2,
	"zstandard": api.Codec_ZSTD, "zstd": api.Codec_ZSTD,
}

// mapReduce says how records flow, from the input to the part files.
func (b *builder) mapReduce() *api.MapReduce {
	work := &api.MapReduce{
		Input: b.input(), Partitioner: b.partitioner(), Comparator: b.comparator(),
		OutputSeparator: []byte(b.text(outputSeparator)), OutputCodec: b.codec(), LazyOutput: b.truth(lazyOutput),
		IgnoreExitStatus: !b.truth(exitIsFailure), ReporterPrefix: b.text(reporterPrefix),
		SortBytes: uint64(b.number(sortMegabytes, 1, math.MaxInt32)) << 20,
	}
	if !b.names(reducer, "NONE") {
		work.Reduces = uint32(b.number(reduces, 0, api.MaxReduces))
	}
	b.programs(work)
	// Hadoop's class keeps each line's offset as its key, which only a job with no reduces survives.
	keepsOffsets := b.names(mapper, "IdentityMapper") && work.Reduces == 0
	if work.Input.IgnoreKey = work.Input.Format == api.Input_TEXT && !keepsOffsets; b.word(ignoreKey) != "" {
		work.Input.IgnoreKey = b.truth(ignoreKey)
	}
	return work
}

func (b *builder) input() *api.Input {
	format, known := inputFormats[className(b.word(inputFormat))]
	if !known {
		b.reject(inputFormat.names[0], noJava+"; the input formats are TextInputFormat, KeyValueTextInputFormat and NLineInputFormat")
	}
	separator := b.separator(keySeparator)
	_, firstCharacter := utf8.DecodeRune(separator)
	return &api.Input{
		Patterns: b.patterns(), Format: format, KeyValueSeparator: separator[:firstCharacter],
		MapsHint:      uint32(b.number(mapsHint, 0, math.MaxInt32)),
		MinSplitBytes: uint64(b.number(minSplit, 0, math.MaxInt64)),
		MaxSplitBytes: uint64(b.number(maxSplit, 0, math.MaxInt64)),
		LinesPerMap:   uint32(b.number(linesPerMap, 1, math.MaxInt32)),
		MaxLineBytes:  uint64(max(b.number(maxLine, 3, math.MaxInt64)-2, 0)), // Hadoop counts the LF, and skips at the limit.
	}
}

func (b *builder) patterns() (patterns []string) {
	lists := b.line.words["input"]
	if b.text(inputDir) != "" {
		lists = slices.Concat([]string{b.text(inputDir)}, lists)
	}
	if len(lists) == 0 {
		b.fail(errors.New("-input is required; name a file, a folder or a glob, or see `jobtracker streaming -help`"))
	}
	for _, list := range lists {
		resolved, err := b.resolver.Patterns(b.expand("-input", list))
		if err != nil {
			b.fail(fmt.Errorf("-input: %w", err))
		}
		patterns = append(patterns, resolved...)
	}
	b.noteNoise(patterns)
	uris := make([]string, len(patterns))
	for i, pattern := range patterns {
		uris[i] = paths.HadoopURI(pattern)
	}
	b.put(inputDir, strings.Join(uris, ","))
	return patterns
}

func (b *builder) partitioner() *api.Partitioner {
	switch className(b.word(partitionerClass)) {
	case "KeyFieldBasedPartitioner":
	case "HashPartitioner":
		b.noteIdle("-partitioner KeyFieldBasedPartitioner", partitionerOptions, partitionFields)
		return nil
	default:
		b.reject(partitionerClass.names[0], noJava+"; the partitioners are HashPartitioner and KeyFieldBasedPartitioner")
		return nil
	}
	spec := &api.Partitioner{KeySpec: b.word(partitionerOptions), FieldSeparator: b.separator(keyFieldSeparator)}
	if fields := b.number(partitionFields, 0, math.MaxInt16); fields > 0 {
		spec.KeySpec = fmt.Sprintf("-k1,%d", fields)
	} else if b.has(partitionFields) {
		spec.KeySpec = ""
	}
	if _, err := keyspec.NewPartitioner(spec, 1); err != nil {
		b.fail(invalid("%s: %w", b.settings[partitionerOptions.names[0]].spelling, err))
	}
	return spec
}

func (b *builder) comparator() *api.Comparator {
	switch className(b.word(comparatorClass)) {
	case "KeyFieldBasedComparator":
	case "", "Text$Comparator":
		b.noteIdle("-D "+comparatorClass.names[0]+"=KeyFieldBasedComparator", comparatorOptions)
		return nil
	default:
		b.reject(comparatorClass.names[0], noJava+"; the one comparator is KeyFieldBasedComparator")
		return nil
	}
	spec := &api.Comparator{KeySpec: b.word(comparatorOptions), FieldSeparator: b.separator(keyFieldSeparator)}
	if _, err := keyspec.NewOrder(spec); err != nil {
		b.fail(invalid("%s: %w", b.settings[comparatorOptions.names[0]].spelling, err))
	}
	return spec
}

// noteIdle points out the properties that, as in Hadoop, do nothing without another setting.
func (b *builder) noteIdle(needed string, properties ...*property) {
	for _, p := range properties {
		if b.word(p) != p.fallback {
			b.note("%s has no effect without %s", b.settings[p.names[0]].spelling, needed)
		}
	}
}

func (b *builder) codec() api.Codec {
	if !b.truth(compressOutput) {
		b.noteIdle("-D "+compressOutput.names[0]+"=true", outputCodec)
		return api.Codec_PLAIN
	}
	codec, known := codecs[strings.TrimSuffix(strings.ToLower(className(b.word(outputCodec))), "codec")]
	if !known {
		b.reject(outputCodec.names[0], "there is no such codec; use "+outputCodec.about)
	}
	return codec
}
