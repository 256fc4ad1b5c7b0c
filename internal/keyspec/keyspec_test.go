package keyspec

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/jobtracker/jobtracker/api"
)

func TestCut(t *testing.T) {
	for _, c := range []struct {
		separator        string
		fields           int
		line, key, value string
	}{
		{"", 0, "a\tb\tc", "a", "b\tc"},
		{"", 1, "no tab", "no tab", ""},
		{"", 1, "\t", "", ""},
		{".", 2, "a.b.c.d", "a.b", "c.d"},
		{".", 3, "a.b.c", "a.b.c", ""},
		{"::", 2, "a:::b::c", "a:::b", "c"},
	} {
		key, value := Cut{[]byte(c.separator), c.fields}.Split([]byte(c.line))
		if string(key) != c.key || string(value) != c.value {
			t.Errorf("%+v: got %q and %q", c, key, value)
		}
	}
}

// The hashes are worked out by hand from Hadoop's definitions.
func TestPartitionHashes(t *testing.T) {
	fields := func(spec string) *api.Partitioner {
		return &api.Partitioner{KeySpec: spec, FieldSeparator: []byte{'.'}}
	}
	const replacement = (-17*31-65)*31 - 67 // EF BF BD, signed
	for _, c := range []struct {
		spec *api.Partitioner
		key  string
		hash int64
	}{
		{nil, "", 1},
		{nil, "a", 31 + 97},
		{nil, "\xff", 31 - 1},
		{nil, "hello", 31*31*31*31*31 + 99162322},
		{nil, "\x80\x80\x80\x80", 31*31*31*31 - 128*(31*31*31+31*31+31+1)},
		{fields(""), "hello", 99162322},
		{fields(""), "é", 0xe9},
		{fields(""), "😀", 31*0xd83d + 0xde00},
		{fields("-k2,2"), "x.hello.y", 99162322},
		{fields("-k1,2"), "a.b.c", (97*31+46)*31 + 98},
		{fields("-k2,2 -k9 -k1,1"), "a.b", 98*31 + 97},
		{fields("-k1,1"), "", 0},
		{fields("-k1,1"), "\xff", replacement},
		{fields("-k1,1"), "\xe2\x82", replacement},
		{fields("-k1,1"), "\xf0\x9f\x98a", replacement*31 + 97},
		{fields("-k1,1"), "\xed\xa0\x80", replacement},
		{fields(""), "\xc0\x80", 31*0xfffd + 0xfffd},
	} {
		const reduces = 99_991
		p, err := NewPartitioner(c.spec, reduces)
		if err != nil {
			t.Fatal(err)
		}
		if got, want := p.Partition([]byte(c.key)), uint32(c.hash)&0x7fffffff%reduces; got != want {
			t.Errorf("%v, key %q: got %d, want %d", c.spec, c.key, got, want)
		}
	}
}

func comparer(t interface{ Fatal(...any) }, spec string) func(a, b string) int {
	order, err := NewOrder(&api.Comparator{KeySpec: spec, FieldSeparator: []byte{','}})
	if err != nil {
		t.Fatal(err)
	}
	return func(a, b string) int {
		return bytes.Compare(order.AppendSortKey(nil, []byte(a)), order.AppendSortKey(nil, []byte(b)))
	}
}

func TestOrder(t *testing.T) {
	long := strings.Repeat("9", 254)
	// Keys rise from one | to the next, and = joins those that tie.
	for spec, line := range map[string]string{
		"-n":                  "|-10|-9.5|-9|-0.01|0=-0=abc=+5= 5=.=-|.5=0.50|1=1.0=01=1e9|1.05|1.5|9|10|" + long + "|1" + long + "|10" + long,
		"-rn":                 "10|9|05=5|-1",
		"-r":                  "b|ab|a\x01|a\x00|a|",
		"-k2,2":               "z=y,|z,,z|z,a=y,a,b|a,b",
		"-k 2,2nr -k1,1":      "a,10|b,10|a,9|a|b",
		"-r -k1.2,1.3n -k1,1": "z01|a01|z029|a03",
		"-k1.2,1.4":           "za,b|ya,c=xa,cd",
		"-k2,5":               "z,a,a|a,a,b",
		"-k2,1":               "a|a,z=b,y",
	} {
		compare := comparer(t, spec)
		ranks := strings.Split(line, "|")
		for i, left := range ranks {
			for j, right := range ranks {
				for a := range strings.SplitSeq(left, "=") {
					for b := range strings.SplitSeq(right, "=") {
						if got := compare(a, b); got != cmp.Compare(i, j) {
							t.Errorf("%s: %.20q against %.20q gives %d", spec, a, b, got)
						}
					}
				}
			}
		}
	}
}

func TestSortKeysOrderAsFieldsDo(t *testing.T) {
	numeral := regexp.MustCompile(`^(-?)(\d*)(?:\.(\d*))?`)
	value := func(field string) *big.Rat {
		m := numeral.FindStringSubmatch(field)
		n, _ := new(big.Rat).SetString(m[1] + "0" + m[2] + "." + m[3] + "0")
		return n
	}
	compare := comparer(t, "-k1,1r -k2,2n -k3,3")
	text, number := rapid.StringOfN(rapid.RuneFrom([]rune("\x00\x01\x02")), 0, 2, -1), rapid.StringOfN(rapid.RuneFrom([]rune("-.0019")), 0, 6, -1)
	rapid.Check(t, func(t *rapid.T) {
		keys := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) []string {
			return []string{text.Draw(t, "first"), number.Draw(t, "second"), text.Draw(t, "third"), "end"}
		}), 2, 20).Draw(t, "keys")
		for _, a := range keys {
			for _, b := range keys {
				want := cmp.Or(cmp.Compare(b[0], a[0]), value(a[1]).Cmp(value(b[1])), cmp.Compare(a[2], b[2]))
				if got := compare(strings.Join(a, ","), strings.Join(b, ",")); got != want {
					t.Fatalf("%q against %q gives %d, want %d", a, b, got, want)
				}
			}
		}
	})
}

func TestBadKeySpecsAreNamed(t *testing.T) {
	for _, spec := range []string{"-", "-k", "-k0", "-k1.0", "-k1,x", "-k2,2g", "k1", "-t,", "-k1,2,3", "-k99999999999"} {
		_, orderErr := NewOrder(&api.Comparator{KeySpec: spec})
		_, partitionerErr := NewPartitioner(&api.Partitioner{KeySpec: spec}, 2)
		if orderErr == nil || partitionerErr == nil || !strings.Contains(orderErr.Error(), spec) {
			t.Errorf("%q: got %v and %v", spec, orderErr, partitionerErr)
		}
	}
	if _, err := NewOrder(&api.Comparator{KeySpec: strings.Repeat("-k1 ", maxRanges+1)}); err == nil {
		t.Error("too many ranges were accepted")
	}
}

func TestSelection(t *testing.T) {
	for _, c := range []struct{ separator, spec, parts, key, value string }{
		{",", "2,1:0,3-", "a,b,c,d,e", "c,b", "a,d,e"},
		{",", "0-1:5,2-", "a,b,c,,", "a,b", ",c"},
		{",", "1:2-", "a,b&c,d", "b", "c,d"},
		{",", "1:0", "&a", "a", ""},
		{",", ":1-", "a,b,c", "b,c", ""},
		{",", "1,2-:0", "a,b,c", "b", "a"},
		{"", "0-:", "a\tb", "a\tb", ""},
		{" +", "1:0", "a   b", "b ", "a "},
		{".", "0:1", "a.b", "", ""},
	} {
		s, err := NewSelection(&api.FieldSelection{Separator: c.separator, Spec: c.spec})
		if err != nil {
			t.Fatal(err)
		}
		if key, value := s.Select(bytes.Split([]byte(c.parts), []byte{'&'})...); string(key) != c.key || string(value) != c.value {
			t.Errorf("%+v: got %q and %q", c, key, value)
		}
	}
	for _, bad := range []*api.FieldSelection{{Spec: "a:1"}, {Spec: "3-1:"}, {Spec: "1:2:3"}, {Spec: "0-2000000000"}, {Separator: "(", Spec: "0:1"}} {
		if _, err := NewSelection(bad); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}

func FuzzKeySpec(f *testing.F) {
	f.Add("-r -k1.3,1.6n -k 2", []byte("."), []byte("ab-1.5.\xe2\x82"), []byte("ab-1.50"))
	f.Fuzz(func(t *testing.T, spec string, separator, a, b []byte) {
		order, err := NewOrder(&api.Comparator{KeySpec: spec, FieldSeparator: separator})
		p, partitionerErr := NewPartitioner(&api.Partitioner{KeySpec: spec, FieldSeparator: separator}, 7)
		if (err == nil) != (partitionerErr == nil) {
			t.Fatalf("the two disagree: %v and %v", err, partitionerErr)
		}
		if order == nil {
			return
		}
		if got := p.Partition(a); got >= 7 {
			t.Fatalf("partition %d", got)
		}
		if x, y := order.AppendSortKey(nil, a), order.AppendSortKey(nil, b); len(x) < len(y) && bytes.HasPrefix(y, x) {
			t.Fatalf("%x is a prefix of %x", x, y)
		}
	})
}

func FuzzSelection(f *testing.F) {
	f.Add("[,;]", "2,1:0,3-", []byte("a,b;c,,"))
	f.Fuzz(func(t *testing.T, separator, spec string, line []byte) {
		s, err := NewSelection(&api.FieldSelection{Separator: separator, Spec: spec})
		if err != nil {
			return
		}
		first := slices.Concat(s.Select(line))
		s.Select([]byte("another\tline"))
		if again := slices.Concat(s.Select(line)); !bytes.Equal(first, again) {
			t.Fatalf("%q, then %q", first, again)
		}
	})
}
