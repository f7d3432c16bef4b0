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

// A Result is what a job left.
type Result struct {
	// Parts are the files of its output, but for _SUCCESS.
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

// Run runs a job over files, and ends the test if it fails. opts.Inputs are
// relative to the files' directory, and by default that directory itself. opts.Output
// is ignored.
func Run(t testing.TB, job *mr.Job, files Files, opts mr.Options) Result {
	t.Helper()
	result, err := Try(t, job, files, opts)
	if err != nil {
		t.Fatalf("%s: %v", job.Name(), err)
	}
	return result
}

// Try is Run for a job that may fail.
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

// Write puts files in a new directory of the test's, and returns its path.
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
