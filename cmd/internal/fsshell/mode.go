package fsshell

import (
	"cmp"
	"io/fs"
	"regexp"
	"strconv"
	"strings"
)

var (
	octalMode  = regexp.MustCompile(`^\+?([01]?)([0-7]{3})$`)
	modeClause = regexp.MustCompile(`^([ugoa]*)([-+=])([rwxXt]*)$`)
)

// parseMode parses chmod's octal or symbolic MODE, and returns a function that applies it to a file's mode.
func parseMode(spec string) (edit func(fs.FileMode) fs.FileMode, ok bool) {
	if m := octalMode.FindStringSubmatch(spec); m != nil {
		bits, _ := strconv.ParseUint(m[2], 8, 32)
		mode := fs.FileMode(bits)
		if m[1] == "1" {
			mode |= fs.ModeSticky
		}
		return func(fs.FileMode) fs.FileMode { return mode }, true
	}
	var clauses [][]string
	for clause := range strings.SplitSeq(spec, ",") {
		m := modeClause.FindStringSubmatch(strings.TrimSpace(clause))
		if m == nil {
			return nil, false
		}
		clauses = append(clauses, m)
	}
	return func(old fs.FileMode) fs.FileMode {
		mode := old & (fs.ModePerm | fs.ModeSticky)
		for _, m := range clauses {
			who := modeMask(m[1])
			switch bits := modeBits(m[3], old) & who; m[2] {
			case "+":
				mode |= bits
			case "-":
				mode &^= bits
			default:
				mode = mode&^who | bits
			}
		}
		return mode
	}, true
}

// modeMask returns the mode bits of the classes in who (u, g, o or a). The sticky bit belongs to class o.
func modeMask(who string) (mask fs.FileMode) {
	const others = 0o007 | fs.ModeSticky
	for _, class := range cmp.Or(who, "a") {
		mask |= map[rune]fs.FileMode{'u': 0o700, 'g': 0o070, 'o': others, 'a': 0o770 | others}[class]
	}
	return mask
}

func modeBits(letters string, old fs.FileMode) (bits fs.FileMode) {
	for _, letter := range letters {
		if letter == 'X' && (old.IsDir() || old&0o111 != 0) {
			letter = 'x'
		}
		bits |= map[rune]fs.FileMode{'r': 0o444, 'w': 0o222, 'x': 0o111, 't': fs.ModeSticky}[letter]
	}
	return bits
}

// parseUmask parses fs.permissions.umask-mode, which is either the octal bits to clear or the symbolic
// permissions to allow.
func parseUmask(spec string) (fs.FileMode, error) {
	if bits, err := strconv.ParseUint(cmp.Or(spec, "022"), 8, 9); err == nil {
		return fs.FileMode(bits), nil
	}
	allow, ok := parseMode(spec)
	if !ok {
		return 0, usagef("fs.permissions.umask-mode is %s, not a mask such as 022", spec)
	}
	return fs.ModePerm &^ allow(0), nil
}
