package gotask

import (
	"bytes"
	"errors"
	"io"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"

	"pgregory.net/rapid"
)

func readAll(from io.Reader) (records [][2]string, stray string, r *Reader) {
	r = NewReader(from, func(text []byte) { stray += string(text) })
	for r.Next() {
		records = append(records, [2]string{string(r.Key()), string(r.Value())})
	}
	return records, stray, r
}

func TestAStreamComesBackWholeOrSaysThatItIsNot(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.Just(strings.Repeat("x", 200)))
	rapid.Check(t, func(t *rapid.T) {
		before, after := text.Draw(t, "before"), text.Draw(t, "after")
		stream := bytes.NewBufferString(before)
		var want [][2]string
		w := NewWriter(stream)
		for range rapid.IntRange(0, 8).Draw(t, "records") {
			record := [2]string{text.Draw(t, "key"), text.Draw(t, "value")}
			if want = append(want, record); w.Add([]byte(record[0]), []byte(record[1])) != nil {
				t.Fatal("a record was refused")
			}
		}
		combined := rapid.Uint64().Draw(t, "combined")
		if err := w.Close(combined); err != nil {
			t.Fatal(err)
		}
		whole := stream.String()
		for _, from := range []io.Reader{strings.NewReader(whole + after), iotest.OneByteReader(strings.NewReader(whole + after))} {
			got, stray, r := readAll(from)
			if r.Err() != nil || !reflect.DeepEqual(got, want) || stray != before+after || r.Combined() != combined {
				t.Fatalf("got %q, stray %q, %d combined, %v", got, stray, r.Combined(), r.Err())
			}
		}
		cut := whole[:rapid.IntRange(0, len(whole)-1).Draw(t, "cut")]
		if _, _, r := readAll(strings.NewReader(cut)); !errors.Is(r.Err(), ErrCutShort) {
			t.Fatalf("a short stream gave %v", r.Err())
		}
	})
}

func TestARecordLargerThanTheBuffer(t *testing.T) {
	var stream bytes.Buffer
	large := strings.Repeat("v", 3*bufferBytes)
	w := NewWriter(&stream)
	if err := errors.Join(w.Add([]byte("k"), []byte(large)), w.Add(nil, nil), w.Close(0)); err != nil {
		t.Fatal(err)
	}
	if got, _, r := readAll(&stream); r.Err() != nil || !reflect.DeepEqual(got, [][2]string{{"k", large}, {"", ""}}) {
		t.Fatalf("got %.20q, %v", got, r.Err())
	}
}

func FuzzReader(f *testing.F) {
	f.Add("\x02\x01kv\x00\x00")
	f.Add("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x01")
	f.Fuzz(func(t *testing.T, body string) {
		records, stray, _ := readAll(strings.NewReader(magic + body))
		size := len(stray)
		for _, record := range records {
			size += 2 + len(record[0]) + len(record[1])
		}
		if size > len(body) {
			t.Fatalf("%d bytes came out of %d", size, len(body))
		}
	})
}
