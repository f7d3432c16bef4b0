package seqfile

import (
	"bytes"
	"cmp"
	"io"
)

// NewTextReader returns a file's records as "hadoop fs -text" prints them: a
// line each, with a tab between key and value.
func NewTextReader(src io.Reader) (io.Reader, error) {
	r, err := NewReader(src)
	return &textReader{records: r}, err
}

type textReader struct {
	records *Reader
	line    []byte
	text    bytes.Buffer
	err     error
}

func (t *textReader) Read(p []byte) (int, error) {
	for t.text.Len() < len(p) && t.err == nil {
		t.err = t.addLine()
	}
	if t.text.Len() == 0 {
		return 0, t.err
	}
	return t.text.Read(p)
}

func (t *textReader) addLine() (err error) {
	key, value, ok := t.records.Next()
	if !ok {
		return cmp.Or(t.records.Err(), io.EOF)
	}
	if t.line, err = t.records.Key.AppendText(t.line[:0], key); err != nil {
		return err
	}
	if t.line, err = t.records.Value.AppendText(append(t.line, '\t'), value); err != nil {
		return err
	}
	t.text.Write(t.line)
	return t.text.WriteByte('\n')
}
