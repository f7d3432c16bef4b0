package join

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"iter"

	"github.com/tusk/tusk/client/mr"
)

const (
	separatorKey = "mapreduce.input.keyvaluelinerecordreader.key.value.separator"
	cleanKey     = "join.clean"
	literalKey   = "join.literal"
)

// readRows calls visit with the key and the rest of each row that is not empty. It returns an error if the table
// has quoted or padded keys, or another separator, since those would silently join wrongly. The options --clean and
// --literal say how to treat them instead.
func readRows(t *mr.Task, lines iter.Seq2[int64, []byte], visit func(key, rest []byte)) error {
	separator := []byte(string([]rune(cmp.Or(t.Config(separatorKey), "\t"))[0]))
	p := rowParser{separator: separator, clean: t.Config(cleanKey) == "true"}
	literal, blank := t.Config(literalKey) == "true", " \t\""+string(separator)
	var check separatorCheck
	for offset, line := range lines {
		if len(bytes.TrimLeft(line, blank)) == 0 { // a spreadsheet saves an empty row as its separators
			continue
		}
		key, rest, hasSeparator := bytes.Cut(line, separator)
		if !literal {
			path := t.Split().Path
			err := check.add(path, line, hasSeparator)
			if err != nil {
				return err
			}
			if key, rest, err = p.parse(line); err != nil {
				return fmt.Errorf("%s: the line at offset %d, %.80q, %w", path, offset, line, err)
			}
		}
		visit(key, rest)
	}
	return check.finish()
}

var (
	errQuotedKey = errors.New("has its key in quotes; give --clean to remove them, or --literal to keep them")
	errPaddedKey = errors.New("has blanks around its key; give --clean to remove them, or --literal to keep them")
	errOpenQuote = errors.New("opens a quote and does not close it, as a field with a line break does; " +
		"remove the line break, or give --literal if the quote is text")
)

// A rowParser cuts rows into key and rest.
type rowParser struct {
	separator []byte
	clean     bool // remove the quotes around fields and the blanks around keys, instead of refusing them
	buf       []byte
}

// parse splits a row into its key and the rest. The slices are valid until the next call.
func (p *rowParser) parse(row []byte) (key, rest []byte, err error) {
	if hasOpenQuote(row, p.separator) {
		return nil, nil, errOpenQuote
	}
	key, rest, quoted := cutField(row, p.separator)
	switch {
	case p.clean:
		p.buf = appendUnquoted(p.buf[:0], key, p.separator)
		keyLength := len(p.buf)
		p.buf = appendUnquoted(p.buf, rest, p.separator)
		return bytes.TrimSpace(p.buf[:keyLength]), p.buf[keyLength:], nil
	case quoted:
		return nil, nil, errQuotedKey
	case len(bytes.TrimSpace(key)) < len(key):
		return nil, nil, errPaddedKey
	}
	return key, rest, nil
}

func hasOpenQuote(row, separator []byte) bool {
	if bytes.IndexByte(row, '"') < 0 {
		return false
	}
	for ; len(row) > 0; _, row, _ = cutField(row, separator) {
		if row[0] == '"' && quotedLength(row) == 0 {
			return true
		}
	}
	return false
}

// cutField cuts a row after its first field. A field is quoted if it is enclosed in quotes and every quote within it
// is doubled; only then can it hold the separator.
func cutField(row, separator []byte) (field, rest []byte, quoted bool) {
	if end := quotedLength(row); end > 0 {
		if rest, ok := bytes.CutPrefix(row[end:], separator); ok || end == len(row) {
			return row[:end], rest, true
		}
	}
	field, rest, _ = bytes.Cut(row, separator)
	return field, rest, false
}

// quotedLength returns the length of the quoted text that row starts with, or 0.
func quotedLength(row []byte) int {
	end := 0
	for end < len(row) && row[end] == '"' {
		closing := bytes.IndexByte(row[end+1:], '"')
		if closing < 0 {
			return 0
		}
		end += closing + len(`""`)
	}
	return end
}

// appendUnquoted appends a row without the quotes around its fields. A field that contains the separator keeps its
// quotes, because it would otherwise become two fields.
func appendUnquoted(dst, row, separator []byte) []byte {
	for {
		field, rest, quoted := cutField(row, separator)
		last := len(field) == len(row)
		if quoted && !bytes.Contains(field, separator) {
			if field = field[1 : len(field)-1]; bytes.IndexByte(field, '"') >= 0 {
				field = bytes.ReplaceAll(field, []byte(`""`), []byte(`"`))
			}
		}
		if dst = append(dst, field...); last {
			return dst
		}
		dst, row = append(dst, separator...), rest
	}
}
