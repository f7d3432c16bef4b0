// Package keyfield partitions and orders text keys by their fields, as Hadoop's
// KeyFieldBasedPartitioner and KeyFieldBasedComparator do.
package keyfield

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/tusk/tusk/internal/mapred/sortkey"
)

// Options select the ranges of a key that are hashed or compared. With no ranges, the whole key is used.
type Options struct{ ranges []span }

// A span is one -k option. Fields and characters are numbered from 1. An endField of 0 means the end of the key,
// and an endChar of 0 the end of the field.
type span struct {
	field, char       int
	endField, endChar int
	flags             string
}

// position matches FIELD[.CHAR][FLAGS], as three groups.
const position = `(\d{1,9})(?:\.(\d{1,9}))?([nr]*)`

// option matches one option at the start of the text: -kSTART[,END], or flags for all ranges.
var option = regexp.MustCompile(`^\s*(?:-k\s*` + position + `(?:,` + position + `)?|-([nr]+))(?:\s+|$)`)

// Parse reads options such as "-n -k2.2,3r".
func Parse(text string) (o *Options, ok bool) {
	o = &Options{}
	var global string
	for text != "" {
		m := option.FindStringSubmatch(text)
		if m == nil {
			return nil, false
		}
		number := func(i int, fallback string) int {
			n, _ := strconv.Atoi(cmp.Or(m[i], fallback))
			return n
		}
		if text, global = text[len(m[0]):], global+m[7]; m[7] != "" {
			continue
		}
		s := span{number(1, ""), number(2, "1"), number(4, "0"), number(5, "0"), m[3] + m[6]}
		if s.field == 0 || s.char == 0 {
			return nil, false
		}
		o.ranges = append(o.ranges, s)
	}
	if len(o.ranges) == 0 && global != "" {
		o.ranges = []span{{field: 1, char: 1}}
	}
	for i := range o.ranges {
		o.ranges[i].flags = cmp.Or(o.ranges[i].flags, global)
	}
	return o, true
}

// fieldStart returns the offset at which a field starts in key, or -1 if key has too few fields.
func fieldStart(key, separator []byte, field int) (at int) {
	for range field - 1 {
		i := bytes.Index(key[at:], separator)
		if i < 0 {
			return -1
		}
		at += i + len(separator)
	}
	return at
}

// cut returns the span's part of key, if the key reaches that far.
func (s span) cut(key, separator []byte) (part []byte, ok bool) {
	start := fieldStart(key, separator, s.field)
	if start < 0 || start+s.char > len(key) {
		return nil, false
	}
	start += s.char - 1
	end := len(key)
	if last := fieldStart(key, separator, s.endField); s.endField > 0 && last >= 0 {
		if s.endChar > 0 {
			end = min(end, last+s.endChar)
		} else if i := bytes.Index(key[last:], separator); i >= 0 {
			end = last + i
		}
	}
	return key[start:max(start, end)], true
}

// Hash returns the same hash of a key as Hadoop's KeyFieldBasedPartitioner, which takes it modulo the number of
// reducers.
func (o *Options) Hash(key, separator []byte) (hash int32) {
	if len(o.ranges) == 0 {
		return javaStringHash(key)
	}
	for _, s := range o.ranges {
		part, _ := s.cut(key, separator)
		for _, c := range part {
			hash = 31*hash + int32(int8(c))
		}
	}
	return hash
}

func javaStringHash(text []byte) (hash int32) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if text = text[size:]; utf16.RuneLen(r) == 2 {
			var high rune
			high, r = utf16.EncodeRune(r)
			hash = 31*hash + high
		}
		hash = 31*hash + r
	}
	return hash
}

// AppendSortKey appends a sort key for key. Sort keys compare with bytes.Compare as their keys compare under the
// options, and are equal for keys that the options do not distinguish.
func (o *Options) AppendSortKey(dst, key, separator []byte) []byte {
	if len(o.ranges) == 0 {
		return append(dst, key...)
	}
	for _, s := range o.ranges {
		start := len(dst)
		switch part, ok := s.cut(key, separator); {
		case !ok:
			dst = append(dst, missing)
		case strings.Contains(s.flags, "n"):
			dst = appendNumber(dst, part)
		default:
			dst = sortkey.Close(append(append(dst, positive), part...), start)
		}
		if strings.Contains(s.flags, "r") {
			sortkey.Invert(dst[start:])
		}
	}
	return dst
}

// The sort key of each -k range starts with one of these bytes, so that a missing field sorts
// first, and numbers sort by their sign before their digits.
const (
	missing = iota + 1
	negative
	zero
	positive
)

// appendNumber appends the sort key of the decimal number at the start of text: an optional minus, digits and at
// most one point. The rest of text is ignored. The digits are compared exactly, so long numbers that would round to
// the same float stay distinct.
func appendNumber(dst, text []byte) []byte {
	text, minus := bytes.CutPrefix(text, []byte("-"))
	whole, rest := cutDigits(bytes.TrimLeft(text, "0"))
	var fraction []byte
	if rest, ok := bytes.CutPrefix(rest, []byte(".")); ok {
		fraction, _ = cutDigits(rest)
		fraction = bytes.TrimRight(fraction, "0")
	}
	if len(whole)+len(fraction) == 0 {
		return append(dst, zero)
	}
	start := len(dst)
	dst = binary.BigEndian.AppendUint32(append(dst, positive), uint32(len(whole)))
	dst = append(append(append(dst, whole...), fraction...), '0'-1)
	if minus {
		sortkey.Invert(dst[start:])[0] = negative
	}
	return dst
}

func cutDigits(b []byte) (digits, rest []byte) {
	n := 0
	for n < len(b) && '0' <= b[n] && b[n] <= '9' {
		n++
	}
	return b[:n], b[n:]
}
