package streaming

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var word = regexp.MustCompile(`"([^"]*)"?|'([^']*)'?|([^ "']+)`)

// splitWords splits a command line into words as Hadoop does. Words end at spaces and at quotes,
// and quotes also keep spaces within a word. There are no escapes, and empty words are dropped.
func splitWords(line string) (words []string) {
	for _, m := range word.FindAllStringSubmatch(line, -1) {
		if w := m[1] + m[2] + m[3]; w != "" {
			words = append(words, w)
		}
	}
	return words
}

// useShipped rewrites a command line that starts with the local path of one of the job's files, so
// that it starts with that file's name in the task's directory. Hadoop does the same for -file.
func useShipped(line string, files []string) string {
	words := splitWords(line)
	if len(words) == 0 || !strings.Contains(words[0], "/") {
		return line
	}
	meant, err := filepath.Abs(words[0])
	for _, ref := range files {
		local, name, _ := strings.Cut(ref, "#")
		if path, pathErr := filepath.Abs(local); err == nil && pathErr == nil && path == meant {
			return strings.Replace(line, words[0], "./"+cmp.Or(name, filepath.Base(path)), 1)
		}
	}
	return line
}

// A program is the executable of a streaming command, once it has been found on the worker.
type program struct {
	name    string
	args    []string // args[0] is an absolute path
	shebang []string // the words after "#!", if the program is a script
}

// findProgram looks for a command's executable among the job's files in dir, and then on PATH.
func findProgram(dir string, words []string) (program, error) {
	if len(words) == 0 {
		return program{}, errors.New("the command is empty")
	}
	name, path := words[0], filepath.Join(dir, words[0])
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || filepath.IsAbs(name) {
		if path, err = exec.LookPath(name); err != nil {
			return program{}, fmt.Errorf("there is no program %s among the job's files or on the worker's PATH; "+
				"ship it with -files, or install it", name)
		}
	}
	p := program{name: name, args: append([]string{path}, words[1:]...)}
	head := readHead(path)
	first, _, _ := strings.Cut(string(head), "\n")
	switch {
	case strings.HasPrefix(first, "\ufeff#!"):
		return p, fmt.Errorf("%s has a byte-order mark before its #!; save it as UTF-8 without one", name)
	case strings.HasPrefix(first, "#!") && strings.Contains(first, "\r"):
		return p, fmt.Errorf("%s has a CRLF (Windows) line end after its #!; save it with LF, as dos2unix does", name)
	case strings.HasPrefix(first, "#!"):
		p.shebang = strings.Fields(first[2:])
	case len(head) > 0 && bytes.IndexByte(head, 0) < 0: // a text file without "#!", which Java too runs with the shell
		p.args = slices.Insert(p.args, 0, "/bin/sh")
	}
	return p, nil
}

// readHead returns the first bytes of a file, or nil for a program that can be run but not read.
func readHead(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	head, _ := io.ReadAll(io.LimitReader(f, 256))
	return head
}

// missingInterpreter returns an error if the program's "#!" line names an interpreter that the
// worker lacks.
func (p program) missingInterpreter() error {
	for _, name := range p.shebang {
		if strings.HasPrefix(name, "-") || strings.Contains(name, "=") {
			continue // an option or a variable in "#!/usr/bin/env -S X=1 perl" is not a program
		}
		if _, err := exec.LookPath(name); err != nil {
			return fmt.Errorf("the interpreter %s, named by the #! line of %s, is missing on the worker; "+
				"install it, or change the line", name, p.name)
		}
		if filepath.Base(name) != "env" {
			break
		}
	}
	return nil
}
