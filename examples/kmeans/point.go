package kmeans

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/tusk/tusk/client/mr"
)

// A point has a coordinate for each dimension.
type point []float64

// points is the codec for a point. It orders points by their first coordinates, then by their second, and so on.
var points = mr.Codec[point]{
	Append: func(dst []byte, p point) []byte {
		for _, x := range p {
			dst = mr.Float64.Append(dst, x)
		}
		return dst
	},
	Decode: func(encoded []byte) (p point) {
		for x := range slices.Chunk(encoded, 8) {
			p = append(p, mr.Float64.Decode(x))
		}
		return p
	},
	Format: appendPoint,
}

// appendPoint formats a point as comma-separated numbers, with the fewest digits that parse back exactly.
func appendPoint(dst []byte, p point) []byte {
	for i, x := range p {
		if i > 0 {
			dst = append(dst, ',')
		}
		format := byte('f')
		if size := math.Abs(x); size >= 1e21 || 0 < size && size < 1e-6 {
			format = 'e'
		}
		dst = strconv.AppendFloat(dst, x, format, -1, 64)
	}
	return dst
}

var separator = [256]bool{',': true, ' ': true, '\t': true}

func skipBlanks(b []byte) []byte {
	for len(b) > 0 && (b[0] == ' ' || b[0] == '\t') {
		b = b[1:]
	}
	return b
}

// read sets p to the point on a line, or empties p if the line is blank. Unless dimensions is 0, the point must
// have that many coordinates.
func (p *point) read(offset int64, line []byte, dimensions int) error {
	err := p.parse(line)
	if n := len(*p); err == nil && n > 0 && dimensions > 0 && n != dimensions {
		err = fmt.Errorf("it has %d coordinates, and the first centre has %d", n, dimensions)
	}
	if err != nil {
		return fmt.Errorf("the line at offset %d, %.80q, is not a point: %w", offset, line, err)
	}
	return nil
}

var (
	errSyntax = errors.New("it must be finite numbers, separated by commas or blanks")
	errMixed  = errors.New("it has both commas and blanks between numbers, so a comma may be a decimal mark; " +
		"write 1,5 as 1.5, and use one separator")
)

func (p *point) parse(line []byte) error {
	*p = (*p)[:0]
	for len(line) > 0 && separator[line[len(line)-1]] { // spreadsheets pad rows with empty cells
		line = line[:len(line)-1]
	}
	commas := 0
	for rest := skipBlanks(line); len(rest) > 0; {
		n := 0
		for n < len(rest) && !separator[rest[n]] {
			n++
		}
		x, err := strconv.ParseFloat(string(rest[:n]), 64)
		if err != nil || math.IsNaN(x) || math.IsInf(x, 0) {
			return errSyntax
		}
		*p = append(*p, x)
		if rest = skipBlanks(rest[n:]); len(rest) > 0 && rest[0] == ',' {
			rest, commas = skipBlanks(rest[1:]), commas+1
		}
	}
	if 0 < commas && commas < len(*p)-1 {
		return errMixed
	}
	return nil
}

func (p point) add(q point) {
	for i, x := range q {
		p[i] += x
	}
}

func (p point) squaredDistance(q point) (sum float64) {
	for i, x := range q {
		d := p[i] - x
		sum += float64(d * d) // the conversion prevents a fused multiply-add, so all processors get the same result
	}
	return sum
}

// nearest returns the index of the centre closest to p. A tie goes to the lowest index.
func (p point) nearest(centres []point) (index int) {
	least := uint64(math.MaxUint64)
	for i, c := range centres {
		// Non-negative floats sort as their bit patterns do, and comparing integers compiles without a branch.
		if d := math.Float64bits(p.squaredDistance(c)); d < least {
			index, least = i, d
		}
	}
	return index
}
