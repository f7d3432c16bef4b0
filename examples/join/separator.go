package join

import (
	"bytes"
	"fmt"
	"slices"
)

// commonSeparators are the field separators that tables are usually saved with.
const commonSeparators = "\t,;|"

// A separatorCheck detects a file that uses the wrong separator: most of its rows lack the job's separator and
// contain another common one. A single such row proves nothing, because it may be a title, or a key with no other
// fields.
type separatorCheck struct {
	path          string
	rows, suspect int
	example       []byte // the first row that lacks the job's separator and has another, for the error message
}

// add counts a row. When the path changes, as it does in a combined split, add first checks the previous file.
func (c *separatorCheck) add(path string, row []byte, hasSeparator bool) error {
	const sampleRows = 1000
	if path != c.path {
		if err := c.finish(); err != nil {
			return err
		}
		*c = separatorCheck{path: path}
	}
	if c.rows++; !hasSeparator && bytes.ContainsAny(row, commonSeparators) {
		if c.suspect++; c.suspect == 1 {
			c.example = slices.Clone(row)
		}
	}
	if c.rows == sampleRows { // check now, so that a large file fails early
		return c.finish()
	}
	return nil
}

func (c *separatorCheck) finish() error {
	if 2*c.suspect <= c.rows {
		return nil
	}
	i := bytes.IndexAny(c.example, commonSeparators)
	return fmt.Errorf("%s: the fields seem to be separated by %q, as in %.80q; save both tables with tabs, name the "+
		"separator of both with -D %s, or give --literal if each line is a key",
		c.path, c.example[i:i+1], c.example, separatorKey)
}
