package keyfield

import (
	"bytes"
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
