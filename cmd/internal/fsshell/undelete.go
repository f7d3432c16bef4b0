package fsshell

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/internal/hdfs/glob"
)

const (
	errNotRetained shellError = `Nothing that was deleted there is still kept; "hdfs undelete --list" shows what is`
	errNoMatch     shellError = `Matches nothing that "hdfs undelete --list" shows; ` +
		"a file inside a deleted directory must be named in full"
	errTaken shellError = "File exists; undelete replaces nothing, so give it another TARGET"
)

func undelete(s *session, operands []string) error {
	switch {
	case s.has("--list") && len(operands) > 1:
		return usagef("Too many arguments: expected 1 but got %d", len(operands))
	case s.has("--list"):
		return s.listDeleted(append(operands, "/")[0])
	case s.has("--json"):
		return usagef("--json goes with --list")
	case len(operands) == 0:
		return usagef("Not enough arguments: expected 1 but got 0")
	}
	sources, err := s.deletedItems(operands[0])
	if err != nil {
		return err
	}
	place := func(source item) item { return source }
	if len(operands) == 2 {
		if place, err = s.placeIn(operands[1], sources); err != nil {
			return err
		}
	}
	for _, source := range sources {
		s.visit(source, false, func(source item) error { return s.restore(source, place(source)) })
	}
	return nil
}

// placeIn returns a function that gives each source's destination, by the rule of mv: sources go into a
// target that is a directory, and otherwise a single source takes the target's name.
func (s *session) placeIn(operand string, sources []item) (func(source item) item, error) {
	target, err := s.target(operand)
	switch {
	case err != nil:
		return nil, err
	case target.fs != sources[0].fs:
		return nil, sources[0].fail(shellError("Does not match target filesystem"))
	case target.isDir():
		return func(source item) item { return target.child(path.Base(source.path)) }, nil
	}
	return func(item) item { return target }, checkTarget(target, len(sources), false)
}

func (s *session) restore(source, to item) error {
	r, err := source.inCluster()
	if err != nil {
		return err
	}
	switch err := r.files.Undelete(s.ctx, source.path, to.path); {
	case errors.Is(err, fs.ErrExist):
		return to.fail(errTaken)
	case errors.Is(err, fs.ErrNotExist):
		return errNotRetained
	case err != nil:
		return err
	}
	s.printf("Restored %s\n", s.printable(to.shown))
	return nil
}

// deletedItems returns the paths that an operand of undelete stands for, of which there is at least one. A pattern is
// matched against the listed deletions, since the files are no longer in the tree.
func (s *session) deletedItems(operand string) ([]item, error) {
	pattern, err := s.locate(operand)
	if err != nil {
		return nil, err
	}
	if !glob.HasWildcard(pattern.path) {
		pattern.path = glob.LiteralPrefix(pattern.path)
		return []item{pattern}, nil
	}
	var paths []string
	err = pattern.eachDeletion(func(d client.Deletion) error {
		paths = append(paths, d.Info.Path())
		return nil
	})
	if err == nil && len(paths) == 0 {
		err = pattern.fail(errNoMatch)
	}
	slices.Sort(paths)
	var items []item
	for _, p := range slices.Compact(paths) { // a path may have been deleted several times
		items = append(items, item{fs: pattern.fs, path: p, shown: pattern.displayPath(p)})
	}
	return items, err
}

// eachDeletion visits, oldest first, the deletions that the item's pattern matches or, if it has no wildcard, those at
// or below its path.
func (it item) eachDeletion(visit func(client.Deletion) error) error {
	r, err := it.inCluster()
	if err != nil {
		return err
	}
	matches := func(string) bool { return true }
	if glob.HasWildcard(it.path) {
		if matches, err = glob.Compile(it.path); err != nil {
			return err
		}
	}
	for d, err := range r.files.ListDeleted(r.ctx, glob.LiteralPrefix(it.path)) {
		if err == nil && matches(d.Info.Path()) {
			err = visit(d)
		}
		if err != nil {
			return it.fail(err)
		}
	}
	return nil
}

// deletionJSON is what undelete --list prints with --json.
type deletionJSON struct {
	fileJSON
	DeletedBy string    `json:"deleted_by"`
	Deleted   time.Time `json:"deleted"`
	Expires   time.Time `json:"expires"`
	Names     int64     `json:"names"`
	Space     int64     `json:"space"`
}

func (s *session) listDeleted(operand string) error {
	top, err := s.locate(operand)
	if err != nil {
		return err
	}
	if s.has("--json") {
		list := jsonList[deletionJSON]{s: s}
		defer list.end()
		return top.eachDeletion(func(d client.Deletion) error {
			file := item{path: d.Info.Path(), info: d.Info}.json()
			return list.add(deletionJSON{file, d.User, d.Time.UTC(), d.Expires.UTC(), d.Names, d.Space})
		})
	}
	const minute = "2006-01-02 15:04"
	rows := [][]string{{"DELETED", "KEPT UNTIL", "BY", "NAMES", "SPACE", "PATH"}}
	err = top.eachDeletion(func(d client.Deletion) error {
		rows = append(rows, []string{
			d.Time.Format(minute), d.Expires.Format(minute), s.printable(d.User),
			strconv.FormatInt(d.Names, 10), s.size(d.Space), s.printable(top.displayPath(d.Info.Path())),
		})
		return nil
	})
	if len(rows) > 1 {
		s.printTable(rows, 3, 4)
	}
	return err
}

// purge deletes the item permanently, so that its space is freed at once.
func (it item) purge() error {
	if r, ok := it.fs.(*clusterFS); ok {
		return r.files.Purge(r.ctx, it.path)
	}
	return it.fs.RemoveAll(it.path)
}
