package fsshell

import (
	"slices"
	"strings"

	"github.com/tusk/tusk/internal/hdfs/glob"
)

// A step is one term of find's expression. For each file, evaluation stops at the first step that returns
// false.
type step func(item) bool

func find(s *session, operands []string) error {
	n := slices.IndexFunc(operands, func(word string) bool { return strings.HasPrefix(word, "-") })
	if n < 0 {
		n = len(operands)
	}
	steps, err := s.parseFind(operands[n:])
	if err != nil {
		return err
	}
	for _, top := range s.matches(orCurrentDir(operands[:n])) {
		s.visit(top, true, func(it item) error {
			for _, step := range steps {
				if !step(it) {
					break
				}
			}
			return nil
		})
	}
	return nil
}

func (s *session) parseFind(words []string) ([]step, error) {
	printer := func(end string) step {
		return func(it item) bool {
			s.printf("%s%s", s.printable(it.shown), end)
			return true
		}
	}
	var steps []step
	prints := false
	for i := 0; i < len(words); i++ {
		switch word := words[i]; word {
		case "-a", "-and":
		case "-print":
			steps, prints = append(steps, printer("\n")), true
		case "-print0":
			steps, prints = append(steps, printer("\x00")), true
		case "-name", "-iname":
			if i++; i == len(words) {
				return nil, usagef("%s requires a pattern", word)
			}
			fold := func(s string) string { return s }
			if word == "-iname" {
				fold = strings.ToLower
			}
			match, err := glob.Compile(fold(words[i]))
			if err != nil {
				return nil, err
			}
			steps = append(steps, func(it item) bool { return match(fold(it.info.Name())) })
		default:
			return nil, shellError("Unexpected argument: " + word)
		}
	}
	if !prints {
		steps = append(steps, printer("\n"))
	}
	return steps, nil
}
