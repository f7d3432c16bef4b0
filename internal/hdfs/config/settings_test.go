package config

import (
	"strings"
	"testing"
)

func TestFilesAsPeopleSaveThem(t *testing.T) {
	t.Setenv("HOME", "/")
	for _, text := range []string{
		"dir = /a b#1\n",
		"dir=/a b#1",
		"# disks\rdir = /a b#1\r",
		"\uFEFF# disks\r\n\r\n  dir\t= /a b#1\t# the fast one\r\n",
		`dir = "/a b#1" # quoted`,
		`dir = '/a b#1'`,
		"dir = ~/a b#1",
	} {
		if s, err := parse("f", text); err != nil || s["dir"].Text != "/a b#1" {
			t.Errorf("%q gives %q, %v", text, s, err)
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"rack = /a\nnamenode = m1":     `f:2: unknown key "namenode"`,
		"rack = /a\n\nrack = /b":       "f:3: rack is set already, at f:1",
		"SECRETSECRET":                 `f:1: expected "key = value"`,
		`dir = "/a`:                    "f:1: quotes",
		"\xff\xfer\x00a\x00c\x00k\x00": "f is not UTF-8",
	} {
		if _, err := parse("f", text); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%q gives %v, want %s", text, err, want)
		}
	}
}

func TestTheEnvironmentComesFirst(t *testing.T) {
	s := Settings{"block-size": {"1MiB", "f:1"}, "rack": {"/a", "f:2"}}
	t.Setenv("TUSK_BLOCK_SIZE", "2MiB")
	t.Setenv("TUSK_RACK", "")
	if size, rack := s.Get("block-size"), s.Get("rack"); size != (Value{"2MiB", "TUSK_BLOCK_SIZE"}) || rack != s["rack"] {
		t.Errorf("got %v and %v", size, rack)
	}
}
