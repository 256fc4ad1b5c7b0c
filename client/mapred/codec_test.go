package mapred

import (
	"bytes"
	"cmp"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

type everything struct {
	Flag   bool
	Text   string
	Number int64
	Size   uint64
	Real   float64
	Pair   [2]int8
	Raw    []byte
	List   []string
	Last   string
}

func (a everything) compare(b everything) int {
	flag := map[bool]int{true: 1}
	return cmp.Or(cmp.Compare(flag[a.Flag], flag[b.Flag]), cmp.Compare(a.Text, b.Text), cmp.Compare(a.Number, b.Number),
		cmp.Compare(a.Size, b.Size), cmp.Compare(a.Real, b.Real), slices.Compare(a.Pair[:], b.Pair[:]),
		bytes.Compare(a.Raw, b.Raw), slices.Compare(a.List, b.List), cmp.Compare(a.Last, b.Last))
}

var awkwardText = rapid.Custom(func(t *rapid.T) string {
	return string(rapid.SliceOfN(rapid.SampledFrom([]byte{0, 1, 'a', 0xff}), 0, 4).Draw(t, "bytes"))
})

var anything = rapid.Custom(func(t *rapid.T) everything {
	return everything{
		rapid.Bool().Draw(t, "flag"), awkwardText.Draw(t, "text"), rapid.Int64().Draw(t, "number"), rapid.Uint64().Draw(t, "size"),
		rapid.Float64().Draw(t, "real"), rapid.Make[[2]int8]().Draw(t, "pair"), []byte(awkwardText.Draw(t, "raw")),
		rapid.SliceOfN(awkwardText, 0, 3).Draw(t, "list"), awkwardText.Draw(t, "last"),
	}
})

func TestEncodingsComeBackAndSortAsTheirValues(t *testing.T) {
	c, err := newCodec[everything](true)
	if err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		a, b := anything.Draw(t, "a"), anything.Draw(t, "b")
		if got := c.decode(c.encode(a)); got.compare(a) != 0 {
			t.Fatalf("came back as %+v", got)
		}
		// Making the fields equal one by one lets each decide the order in turn.
		for i := range reflect.TypeOf(a).NumField() {
			if got := bytes.Compare(slices.Clone(c.encode(a)), c.encode(b)); got != a.compare(b) {
				t.Fatalf("%+v and %+v compare as %d", a, b, got)
			}
			reflect.ValueOf(&b).Elem().Field(i).Set(reflect.ValueOf(a).Field(i))
		}
	})
}

func TestMinusZeroIsTheKeyZero(t *testing.T) {
	c, _ := newCodec[float64](true)
	if !bytes.Equal(slices.Clone(c.encode(0)), c.encode(math.Copysign(0, -1))) {
		t.Error("they differ")
	}
}

func TestTypesThatCannotBeShuffledAreNamed(t *testing.T) {
	_, hidden := newCodec[[]time.Time](false)
	_, mapped := newCodec[struct{ Tags map[string]int }](false)
	for want, err := range map[string]error{"time.Time cannot be shuffled": hidden, "map[string]int cannot be shuffled": mapped} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestFieldsAsText(t *testing.T) {
	got := appendFields(nil, reflect.ValueOf(struct {
		Name  string
		Took  time.Duration
		Point [2]float32
		Raw   []byte
		Fine  bool
	}{"a b", time.Second, [2]float32{0.1, -2}, []byte("raw"), true}))
	if want := "a b\t1s\t0.1\t-2\traw\ttrue\t"; string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
