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

// A setting is the value of a command-line flag, given instead in the environment or the config file. The
// environment takes precedence over the file.
//
// The flag --block-size, the variable TUSK_BLOCK_SIZE and the key block-size are one setting. The file has
// one "key = value" on each line, and comments that start with "#". All commands share the file, and each
// uses only the keys that it needs. A key that is not in Keys is an error.

// Keys lists every setting.
var Keys = []string{
	"advertise", "advertise-http", "audit-log", "block-size", "bootstrap", "cache-size", "credential-file",
	"dead-after", "dir", "grace", "hadoop-home", "hadoop-networks", "hadoop-superuser", "hadoop-token-networks",
	"http", "http-hosts", "keep-jobs", "listen",
	"memory", "name", "namenodes", "port-base", "rack", "repair-rate", "replication", "reserve", "retention",
	"scrub-every", "scrub-rate", "slots", "superuser", "task-paths", "tls", "webhdfs-gateway",
}

var pathKeys = []string{"audit-log", "credential-file", "dir", "hadoop-home", "task-paths"}

const maxFileSize = 64 << 10

// A Value is a setting's text, and where the text came from.
type Value struct {
	Text string
	// Source names the environment variable or the file and line, for use in errors about Text.
	Source string
}

// Settings hold the config file's values, by key. Nil is an empty file.
type Settings map[string]Value

// envVariable returns the name of the environment variable for a key.
func envVariable(key string) string {
	return "TUSK_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_"))
}

// Get returns a setting's value from the environment, or else from the file. Text is empty if neither has it.
func (s Settings) Get(key string) Value {
	if text := os.Getenv(envVariable(key)); text != "" {
		return Value{text, envVariable(key)}
	}
	return s[key]
}

// Load reads the config file at path. If path is empty, it reads the file that TUSK_CONFIG names, or else
// tusk.conf in the local cluster's directory, which need not exist.
func Load(path string) (Settings, error) {
	path = cmp.Or(path, os.Getenv("TUSK_CONFIG"))
	optional := path == ""
	if optional {
		dir, err := clusterdir.Default()
		if err != nil {
			// Without a cluster directory there is no default config file. Ignore the failure to
			// find the directory: a command that needs the directory reports it.
			return nil, nil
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
		case !ok: // do not quote the line: the file may be a credential, named by mistake
			return nil, fmt.Errorf(`%s: expected "key = value"`, where)
		case !slices.Contains(Keys, key):
			return nil, fmt.Errorf(`%s: unknown key %.40q; `+
				`the keys are the flags of "tusk master" and "tusk worker", without the dashes in front`,
				where, key)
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

// expandHome expands a leading "~/" in each path of a comma-separated list, as a shell would for a flag.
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

// unquote removes a trailing comment from a value, and any quotes around the value.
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
