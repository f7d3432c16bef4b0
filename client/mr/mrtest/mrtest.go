// Package mrtest runs jobs within a test, with no cluster, on the engine that a
// cluster uses.
package mrtest

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/internal/hdfs/fspath"
	"github.com/tusk/tusk/internal/mapred/inputformat/splits"
)

// Files holds the contents of files by their relative paths.
type Files map[string]string

// A Result is the output and the final status of a job.
type Result struct {
	// Parts are the files of the job's output, except _SUCCESS.
	Parts Files
	mr.Status
}

// Text returns the parts, joined in order of name.
func (f Files) Text() string {
	var text strings.Builder
	for _, name := range slices.Sorted(maps.Keys(f)) {
		text.WriteString(f[name])
	}
	return text.String()
}

// Run runs a job over files, and calls t.Fatal if the job fails. opts.Inputs are relative to the directory in which
// the files are written, and default to that whole directory. opts.Output is ignored.
func Run(t testing.TB, job *mr.Job, files Files, opts mr.Options) Result {
	t.Helper()
	result, err := Try(t, job, files, opts)
	if err != nil {
		t.Fatalf("%s: %v", job.Name(), err)
	}
	return result
}

// Try is like Run, but returns the job's error instead of failing the test.
func Try(t testing.TB, job *mr.Job, files Files, opts mr.Options) (Result, error) {
	t.Helper()
	dir := Write(t, files)
	lists := opts.Inputs
	if len(lists) == 0 {
		lists = []string{"."}
	}
	opts.Inputs, opts.Output = nil, filepath.Join(t.TempDir(), "output")
	for _, list := range lists {
		items := splits.Items(list)
		for i, item := range items {
			items[i] = mr.Literal(dir) + "/" + item
		}
		opts.Inputs = append(opts.Inputs, strings.Join(items, ","))
	}
	status, err := job.RunLocal(t.Context(), opts)
	if err != nil {
		return Result{Status: status}, err
	}
	return Result{Read(t, opts.Output), status}, nil
}

// Write writes files into a new temporary directory of the test, and returns the directory's path.
func Write(t testing.TB, files Files) string {
	t.Helper()
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(text), 0o644)); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

// Read returns the parts in a local output directory, such as a Program leaves when
// it is run with --local.
func Read(t testing.TB, output string) Files {
	t.Helper()
	entries, err := os.ReadDir(output)
	parts := Files{}
	for _, e := range entries {
		data, readErr := os.ReadFile(filepath.Join(output, e.Name()))
		parts[e.Name()], err = string(data), errors.Join(err, readErr)
	}
	if err != nil {
		t.Fatal(err)
	}
	delete(parts, fspath.SuccessName)
	return parts
}
