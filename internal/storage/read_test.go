package storage_test

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
	"github.com/jobtracker/jobtracker/internal/storage"
	"github.com/jobtracker/jobtracker/internal/storage/storagetest"
)

const byteOrderMark = "\xef\xbb\xbf"

type line struct {
	offset int64
	text   string
}

var linePattern = regexp.MustCompile(`([^\r\n]*)(\r\n|\r|\n)|([^\r\n]+)$`)

// linesOf is the model. A line is too long by its stored length, which counts a byte order mark.
func linesOf(text string, skipOver int) (lines []line) {
	if text == byteOrderMark {
		return nil
	}
	for _, at := range linePattern.FindAllStringIndex(text, -1) {
		found := line{int64(at[0]), strings.TrimRight(text[at[0]:at[1]], "\r\n")}
		if skipOver > 0 && len(found.text) > skipOver {
			continue
		}
		if at[0] == 0 {
			found.text = strings.TrimPrefix(found.text, byteOrderMark)
		}
		lines = append(lines, found)
	}
	return lines
}

func appendLines(lines []line, block storage.Block) []line {
	for text := range strings.Lines(string(block.Data)) {
		lines = append(lines, line{block.Offset, text[:len(text)-1]})
		block.Offset += int64(len(text))
	}
	return lines
}

func sameText(a, b line) bool { return a.text == b.text }

var texts = rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "bcd", "\t", "\n", "\r", "\r\n", "\x00", "\xff", byteOrderMark}), 0, 40),
	func(pieces []string) string { return strings.Join(pieces, "") })

// checkSplits reads a file as its maps would. It returns how many lines each got.
func checkSplits(t *rapid.T, name, text string, input *api.Input) (counts []int) {
	input.Patterns = []string{name}
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	splits, err := storagetest.Store.Splits(t.Context(), &api.MapReduce{Input: input}, 0)
	if err != nil {
		t.Fatal(err)
	}
	var got []line
	for _, split := range splits {
		before := len(got)
		if err := storagetest.EachBlock(t.Context(), split, input, func(block storage.Block) { got = appendLines(got, block) }); err != nil {
			t.Fatal(err)
		}
		counts = append(counts, len(got)-before)
	}
	want := linesOf(text, int(input.MaxLineBytes))
	if !slices.EqualFunc(got, want, sameText) || !input.IgnoreKey && !slices.Equal(got, want) {
		t.Fatalf("got %.20v\nwant %.20v", got, want)
	}
	return counts
}

func TestEveryLineIsReadOnceWhateverTheSplitSize(t *testing.T) {
	name := newPlace(t).URI("a")
	rapid.Check(t, func(t *rapid.T) {
		text := texts.Draw(t, "text")
		input := &api.Input{IgnoreKey: rapid.Bool().Draw(t, "no offsets"), MaxLineBytes: rapid.SampledFrom([]uint64{0, 0, 1, 4}).Draw(t, "longest")}
		for input.MaxSplitBytes = range uint64(8) {
			checkSplits(t, name, text, input)
		}
	})
}

func TestLineEndsAtTheEdgeOfTheReadBuffer(t *testing.T) {
	p := newPlace(t)
	const buffer = 256 << 10
	for length := buffer - 2; length <= buffer; length++ {
		text := strings.Repeat("x", length) + "\r\nb\rc"
		p.Write(files{"a": text + text})
		for _, size := range []uint64{buffer / 2, buffer, 2 * buffer} {
			splits, err := p.Splits(size, "a")
			p.Must(err)
			got, err := storagetest.ReadSplits(t.Context(), splits)
			if want := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text+text) + "\n"; err != nil || got != want {
				t.Fatalf("line of %d, splits of %d: read %d bytes of %d, %v", length, size, len(got), len(want), err)
			}
		}
	}
}

func TestNLineGivesEachMapItsCount(t *testing.T) {
	name := newPlace(t).URI("a")
	rapid.Check(t, func(t *rapid.T) {
		perMap := rapid.IntRange(1, 4).Draw(t, "lines per map")
		counts := checkSplits(t, name, texts.Draw(t, "text"), &api.Input{Format: api.Input_N_LINE, LinesPerMap: uint32(perMap)})
		for i, count := range counts {
			if count != perMap && (i < len(counts)-1 || count == 0 || count > perMap) {
				t.Fatalf("the maps got %v lines", counts)
			}
		}
	})
}

func FuzzLinesFromAPipe(f *testing.F) {
	f.Add("a\r\nb\r\r\n\nc", uint8(0))
	f.Add("\r\n\r", uint8(1))
	f.Fuzz(func(t *testing.T, text string, chunk uint8) {
		text = "first" + text // Only a file loses its byte order mark.
		var reads []io.Reader
		for piece := range slices.Chunk([]byte(text), int(chunk)+1) {
			reads = append(reads, bytes.NewReader(piece))
		}
		lines := storage.NewLines(io.MultiReader(reads...))
		defer lines.Close()
		var got []line
		for block, err := lines.Next(); err == nil; block, err = lines.Next() {
			got = appendLines(got, block)
		}
		if want := linesOf(text, 0); !slices.EqualFunc(got, want, sameText) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestSplitsAreCutAsHadoopCutsThem(t *testing.T) {
	p := newPlace(t)
	name := p.URI("sparse")
	const mb = 1 << 20
	for _, c := range []struct {
		size  int64
		input *api.Input
		want  []uint64
	}{
		{0, &api.Input{}, []uint64{0}},
		{11, &api.Input{}, []uint64{5, 5, 1}},
		{101, &api.Input{}, []uint64{50, 51}},
		{100, &api.Input{MapsHint: 4, MinSplitBytes: 40}, []uint64{40, 40, 20}},
		{98 * mb, &api.Input{}, []uint64{32 * mb, 32 * mb, 34 * mb}},
	} {
		p.Write(files{"sparse": ""})
		p.Must(os.Truncate(name, c.size))
		c.input.Patterns = []string{name}
		splits, err := storagetest.Store.Splits(t.Context(), &api.MapReduce{Input: c.input}, 64)
		var got []uint64
		for _, split := range splits {
			got = append(got, split.Length)
		}
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%d bytes under %v: got %v, %v; want %v", c.size, c.input, got, err, c.want)
		}
	}
}

func TestABlockEndsAtTheLastLineEndHoweverFarBack(t *testing.T) {
	for _, ending := range []string{"\n", "\r"} {
		for unfinished := range 2100 {
			lines := storage.NewLines(strings.NewReader("a\nb" + ending + strings.Repeat("x", unfinished)))
			if block, err := lines.Next(); err != nil || string(block.Data) != "a\nb\n" {
				t.Fatalf("with %d bytes after %q: got %.20q, %v", unfinished, ending, block.Data, err)
			}
			lines.Close()
		}
	}
}
