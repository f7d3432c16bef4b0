package fsshell

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tusk/tusk/cmd/internal/fsck"
	"github.com/tusk/tusk/internal/base/backoff"
)

// applyToMatches calls do for each path that the operands match and, with -R, for everything below those
// paths.
func (s *session) applyToMatches(operands []string, do func(item) error) {
	for _, it := range s.matches(operands) {
		s.visit(it, s.has("-R"), do)
	}
}

func chmod(s *session, operands []string) error {
	edit, ok := parseMode(operands[0])
	if !ok {
		return usagef("chmod : mode '%s' does not match the expected pattern", operands[0])
	}
	s.applyToMatches(operands[1:], func(it item) error { return it.fs.Chmod(it.path, edit(it.info.Mode())) })
	return nil
}

// accountName matches the owner and group names that Hadoop accepts.
var accountName = regexp.MustCompile(`^[-_./@a-zA-Z0-9]*$`)

func chown(s *session, operands []string) error {
	owner, group, _ := strings.Cut(operands[0], ":")
	if owner+group == "" || !accountName.MatchString(owner+group) {
		return usagef("'%s' does not match expected pattern for [owner][:group]", operands[0])
	}
	s.applyToMatches(operands[1:], func(it item) error { return it.fs.Chown(it.path, owner, group) })
	return nil
}

func chgrp(s *session, operands []string) error {
	group := operands[0]
	if group == "" || !accountName.MatchString(group) {
		return usagef("'%s' does not match expected pattern for group", group)
	}
	s.applyToMatches(operands[1:], func(it item) error { return it.fs.Chown(it.path, "", group) })
	return nil
}

func setrep(s *session, operands []string) error {
	copies, err := strconv.Atoi(operands[0])
	switch {
	case err != nil:
		return usagef("Illegal replication %s, a positive integer expected", operands[0])
	case copies < 1:
		return usagef("replication must be >= 1")
	}
	var changed []item
	for _, top := range s.matches(operands[1:]) {
		s.visit(top, true, func(it item) error {
			r, err := it.inCluster()
			if err != nil || it.isDir() {
				return err
			}
			if err := r.files.SetReplication(s.ctx, it.path, copies); err != nil {
				return err
			}
			s.printf("Replication %d set: %s\n", copies, s.printable(it.shown))
			if s.has("-w") {
				changed = append(changed, it)
			}
			return nil
		})
	}
	for _, it := range changed {
		s.visit(it, false, s.awaitReplication)
	}
	return nil
}

// awaitReplication waits until each of a file's blocks has exactly its target number of replicas. On a small
// cluster the target may be lower than the replication factor.
func (s *session) awaitReplication(it item) error {
	checker, err := it.checker()
	if err != nil {
		return err
	}
	s.printf("Waiting for %s ...", s.printable(it.shown))
	_ = s.out.Flush()
	for retry := (backoff.Backoff{Min: 20 * time.Millisecond, Max: time.Second}); ; {
		done, err := it.replicated(checker)
		if done {
			s.printf(" done\n")
			return nil
		}
		if err == nil {
			err = retry.Wait(s.ctx)
		}
		if err != nil {
			s.printf("\n")
			return err
		}
	}
}

// replicated reports whether every block of the file has its target number of replicas. It fails if a block
// cannot reach its target with the current datanodes.
func (it item) replicated(checker *fsck.Checker) (bool, error) {
	file, err := checker.File(it.path)
	unsettled := slices.DeleteFunc(file.Blocks, fsck.Block.Settled)
	if err != nil || len(unsettled) == 0 {
		return err == nil, err
	}
	r, err := it.inCluster()
	if err != nil {
		return false, err
	}
	nodes, err := r.datanodes()
	if err != nil {
		return false, err
	}
	for _, b := range unsettled {
		if why := b.Obstacle(nodes); why != "" {
			return false, shellError(why)
		}
	}
	return false, nil
}
