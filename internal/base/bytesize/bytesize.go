// Package bytesize reads sizes as people and Hadoop's settings write them.
package bytesize

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var syntax = regexp.MustCompile(`^(\d+) ?(?:([kmgtp])(?:i?b)?|b)?$`)

// Parse reads a size such as 4096, 64k, 128MB or 1GiB. As in Hadoop, every
// prefix is a power of 1024.
func Parse(s string) (int64, error) {
	m := syntax.FindStringSubmatch(strings.ToLower(strings.TrimSpace(s)))
	if m == nil {
		return 0, fmt.Errorf("%q is not a size such as 4096, 64KiB or 128MiB", s)
	}
	shift := 10 * strings.Index(" kmgtp", m[2])
	n, err := strconv.ParseInt(m[1], 10, 64)
	if err != nil || n > math.MaxInt64>>shift {
		return 0, fmt.Errorf("the size %s is too large", s)
	}
	return n << shift, nil
}

// A Flag is a size given on a command line.
type Flag int64

// Set sets the flag to a size such as 128MB, as read by Parse.
func (f *Flag) Set(s string) error {
	n, err := Parse(s)
	*f = Flag(n)
	return err
}

func (f *Flag) String() string { return strconv.FormatInt(int64(*f), 10) }

// Type names the flag's value in help.
func (*Flag) Type() string { return "size" }
