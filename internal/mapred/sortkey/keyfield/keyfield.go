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

// Options select ranges of a key. With none, the whole key counts.
type Options struct{ ranges []span }

// A span is one -k option. Its numbers count from 1, and at its end 0 means all.
type span struct {
	field, char       int
	endField, endChar int
	flags             string
}

var option = regexp.MustCompile(`^\s*(?:-k\s*(\d{1,9})(?:\.(\d{1,9}))?([nr]*)(?:,(\d{1,9})(?:\.(\d{1,9}))?([nr]*))?|-([nr]+))(?:\s+|$)`)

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

// fieldStart returns where a field starts in key, or -1 if there is none such.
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

// Hash returns the number whose remainder picks a key's reducer.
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

// AppendSortKey appends bytes that are in the order of their keys, and are equal
// for keys that the options do not tell apart.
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

// The first byte of a range's sort key.
const (
	missing = iota + 1
	negative
	zero
	positive
)

// appendNumber reads a minus, digits and one point, and ignores what follows.
// Numbers of any length are told apart, as they would not be by a float.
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
