package config

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tusk/tusk/internal/hdfs/clusterdir"
)

// A setting is what a flag could also say. It is read from the environment, or else
// from the config file.
//
// The flag --block-size, the variable TUSK_BLOCK_SIZE and the key block-size are
// one setting. The file has a "key = value" a line, and comments that start with
// "#". All commands share it, each taking the keys that it has a use for; a key
// that none has is an error.

// Keys lists every setting.
var Keys = []string{
	"advertise", "advertise-http", "audit-log", "block-size", "bootstrap", "cache-size", "credential-file",
	"dead-after", "dir", "grace", "hadoop-networks", "hadoop-superuser", "http", "http-hosts", "keep-jobs", "listen",
	"memory", "name", "namenodes", "port-base", "rack", "repair-rate", "replication", "reserve", "retention",
	"scrub-every", "scrub-rate", "slots", "superuser", "tls", "webhdfs-gateway",
}

var pathKeys = []string{"audit-log", "credential-file", "dir"}

const maxFileSize = 64 << 10

// A Value is what a setting was given.
type Value struct {
	Text string
	// Source names the variable or the line, for an error about Text.
	Source string
}

// Settings hold the config file's values, by key. Nil is an empty file.
type Settings map[string]Value

// variable returns the name of a setting in the environment.
func variable(key string) string {
	return "TUSK_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// Get returns a setting's value, whose Text is empty if it has none.
func (s Settings) Get(key string) Value {
	if text := os.Getenv(variable(key)); text != "" {
		return Value{text, variable(key)}
	}
	return s[key]
}

// Load reads the file at path. If that is empty it reads the one that TUSK_CONFIG
// names, or else the home's, which need not exist.
func Load(path string) (Settings, error) {
	path = cmp.Or(path, os.Getenv("TUSK_CONFIG"))
	optional := path == ""
	if optional {
		dir, err := clusterdir.Default()
		if err != nil {
			return nil, nil // whoever needs a home says that there is none
		}
		path = dir.ConfigFile()
	}
	f, err := os.Open(path)
	if optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("read the config file: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxFileSize+1))
	switch {
	case err != nil:
		return nil, fmt.Errorf("read the config file: %w", err)
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s is no config file: it has more than %d bytes", path, maxFileSize)
	}
	return parse(path, string(text))
}

func parse(path, text string) (Settings, error) {
	if !utf8.ValidString(text) || strings.Contains(text, "\x00") {
		return nil, fmt.Errorf("%s is not UTF-8 text; save it as that", path)
	}
	s := Settings{}
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\uFEFF"))
	for i, line := range strings.Split(text, "\n") {
		if line = strings.TrimSpace(line); line == "" || line[0] == '#' {
			continue
		}
		where := fmt.Sprintf("%s:%d", path, i+1)
		key, value, ok := strings.Cut(line, "=")
		key = strings.TrimSpace(key)
		switch earlier, twice := s[key]; {
		case !ok: // the line is not shown, in case the file is a credential
			return nil, fmt.Errorf(`%s: expected "key = value"`, where)
		case !slices.Contains(Keys, key):
			return nil, fmt.Errorf(`%s: unknown key %.40q; the keys are the flags of "tusk master" and "tusk worker", without the dashes in front`, where, key)
		case twice:
			return nil, fmt.Errorf("%s: %s is set already, at %s; a list takes commas", where, key, earlier.Source)
		}
		value, err := unquote(strings.TrimSpace(value))
		if err == nil && slices.Contains(pathKeys, key) {
			value, err = expandHome(value)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", where, err)
		}
		s[key] = Value{value, where}
	}
	return s, nil
}

// expandHome does for each path of a list what a shell would for a flag's "~/".
func expandHome(list string) (string, error) {
	paths := strings.Split(list, ",")
	for i, path := range paths {
		if rest, ok := strings.CutPrefix(strings.TrimSpace(path), "~/"); ok {
			dir, err := os.UserHomeDir()
			if err != nil {
				return "", err
			}
			paths[i] = filepath.Join(dir, rest)
		}
	}
	return strings.Join(paths, ","), nil
}

// unquote drops a comment after a value, and any quotes around it.
func unquote(value string) (string, error) {
	if value == "" || value[0] != '"' && value[0] != '\'' {
		value, _, _ = strings.Cut(" "+strings.ReplaceAll(value, "\t", " "), " #")
		return strings.TrimSpace(value), nil
	}
	inner, rest, closed := strings.Cut(value[1:], value[:1])
	if rest = strings.TrimSpace(rest); !closed || rest != "" && rest[0] != '#' {
		return "", errors.New("quotes must enclose the whole value")
	}
	return inner, nil
}
