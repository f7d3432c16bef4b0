package keyfield

import (
	"bytes"
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var colon = []byte(":")

func TestOrder(t *testing.T) {
	for options, keys := range map[string]string{
		"":            "A < a < a:b < b",
		"-n":          "-10 < -2.5 < -2 < x = +1 = -0 = 0.0 < .5 < 1 = 01 = 1.0 = 1e9 < 9 < 10 < 99999999999999999998 < 99999999999999999999",
		"-k2,2":       "z < z::z < b:a = a:a:z < a:ab",
		"-k2,2r":      "a:ab < b:a < z",
		"-nr -k2 -k1": "1:10 < 2:9 < 1:9",
		"-k1.2,1.3":   "a < zaa = aaaz < aab",
	} {
		o, ok := Parse(options)
		if !ok {
			t.Fatalf("%q does not parse", options)
		}
		for words := strings.Fields(keys); len(words) > 2; words = words[2:] {
			a, b := o.AppendSortKey(nil, []byte(words[0]), colon), o.AppendSortKey(nil, []byte(words[2]), colon)
			if got := "<=>"[bytes.Compare(a, b)+1:][:1]; got != words[1] {
				t.Errorf("with %q, %s %s %s", options, words[0], got, words[2])
			}
		}
	}
}

func TestHash(t *testing.T) {
	for options, want := range map[string]int32{"-k1,1": 'a', "-k3 -k1,1": 'a', "-k2,2": 31*-61 - 87, "": (31*'a'+':')*31 + 'é'} {
		if o, _ := Parse(options); o.Hash([]byte("a:é"), colon) != want {
			t.Errorf("with %q the hash is %d, want %d", options, o.Hash([]byte("a:é"), colon), want)
		}
	}
}

// FuzzOrder checks that sort keys order as a field-by-field comparison does.
func FuzzOrder(f *testing.F) {
	f.Add("-k2,2nr -k1.2", "a\x00:-01.50", "b:-1.5x")
	f.Add("-r -k1.2,3.1 -k4n", "ab::c:.5", "ab::cd")
	f.Add("-n", "-0", "10.01")
	f.Fuzz(func(t *testing.T, options, a, b string) {
		o, ok := Parse(options)
		if !ok {
			return
		}
		want := 0
		if len(o.ranges) == 0 {
			want = strings.Compare(a, b)
		}
		for _, s := range o.ranges {
			want = cmp.Or(want, compareSpans(s, a, b))
		}
		if got := bytes.Compare(o.AppendSortKey(nil, []byte(a), colon), o.AppendSortKey(nil, []byte(b), colon)); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
		if want == 0 && !strings.Contains(options, "n") && o.Hash([]byte(a), colon) != o.Hash([]byte(b), colon) {
			t.Error("the keys of one group would reach two reducers")
		}
	})
}

func compareSpans(s span, a, b string) int {
	if strings.Contains(s.flags, "r") {
		a, b = b, a
	}
	x, y := selected(s, a), selected(s, b)
	if x == nil || y == nil || !strings.Contains(s.flags, "n") {
		return slices.Compare(x, y)
	}
	return leadingNumber(x[0]).Cmp(leadingNumber(y[0]))
}

// selected returns the span's part of key, or nothing if that is missing.
func selected(s span, key string) []string {
	fields := strings.Split(key, ":")
	if s.field > len(fields) {
		return nil
	}
	offset := func(field int) int { return len(key) - len(strings.Join(fields[field-1:], ":")) }
	start, end := offset(s.field)+s.char-1, len(key)
	if start >= len(key) {
		return nil
	}
	if 0 < s.endField && s.endField <= len(fields) {
		end = min(end, offset(s.endField)+cmp.Or(s.endChar, len(fields[s.endField-1])))
	}
	return []string{key[start:max(start, end)]}
}

var decimal = regexp.MustCompile(`^(-?)(\d*)(?:\.(\d*))?`)

func leadingNumber(text string) *big.Rat {
	m := decimal.FindStringSubmatch(text)
	n, _ := new(big.Rat).SetString(m[1] + "0" + m[2] + "." + m[3] + "0")
	return n
}
