package runner

import (
	"bytes"
	"os"
	"strings"
	"unicode"
)

const (
	// logSize is the size at which a log file is set aside for a new one.
	logSize = 1 << 20
	// tailSize is how much of a log's end goes to the submitter.
	tailSize = 4 << 10
)

// A taskLog keeps the end of what an attempt prints: up to two files of it, and
// a little in memory. Writes always succeed, so a full disk stalls no task and
// still leaves its last words.
type taskLog struct {
	path string
	file *os.File // nil until there is something to write
	size int

	last []byte
	cut  bool // last has lost its start
}

func (l *taskLog) Write(p []byte) (int, error) {
	if l.last = append(l.last, p...); len(l.last) > tailSize {
		l.last, l.cut = append(l.last[:0], l.last[len(l.last)-tailSize:]...), true
	}
	if l.size >= logSize {
		l.close()
		_ = os.Rename(l.path, l.path+".1")
	}
	if l.file == nil {
		l.file, _ = os.Create(l.path)
	}
	n, _ := l.file.Write(p) // a nil file refuses politely
	l.size += n
	return len(p), nil
}

func (l *taskLog) close() {
	_ = l.file.Close()
	l.file, l.size = nil, 0
}

// tail returns the last lines, as text that cannot drive a terminal.
func (l *taskLog) tail() string {
	last := bytes.TrimRight(l.last, "\r\n")
	if _, whole, ok := bytes.Cut(last, []byte("\n")); ok && l.cut {
		last = whole
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, string(last))
}
