package classdata

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tusk/tusk/internal/base/sysinfo"
	"github.com/tusk/tusk/internal/mapred/distcache/archive"
)

// fakeJava returns an installation whose JVM is a shell script, and a jar. It also gives the test an empty cache.
func fakeJava(t *testing.T, script string) (sysinfo.Java, []string) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	java := sysinfo.Java{Home: t.TempDir(), Release: 17}
	for name, text := range map[string]string{"bin/java": "#!/bin/sh\n" + script, "lib/modules": "", "a.jar": "jar"} {
		path := filepath.Join(java.Home, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(text), 0o700)); err != nil {
			t.Fatal(err)
		}
	}
	return java, []string{filepath.Join(java.Home, "a.jar")}
}

func TestOnlyAnArchiveOrARefusalIsCached(t *testing.T) {
	for _, c := range []struct {
		name, script string
		made         bool
		tries        int
	}{
		{"success", "touch classes.jsa", true, 1},
		{"refusal", "touch classes.jsa; exit 1", false, 1},
		{"killed", "touch classes.jsa; kill -9 $$", false, 2},
		{"no file", "", false, 2},
	} {
		t.Run(c.name, func(t *testing.T) {
			java, jars := fakeJava(t, c.script)
			var notes strings.Builder
			for range 2 {
				if options := Options(java, ForDriver(t.Context(), java, jars, &notes)); (options != nil) != c.made {
					t.Errorf("the options are %q", options)
				}
			}
			text := notes.String()
			if strings.Count(text, "archiving") != c.tries || strings.Contains(text, "will start slowly") == c.made {
				t.Errorf("the notes are:\n%s", text)
			}
		})
	}
}

func TestTheArchiveForTasksIsMadeFromJarsAsAWorkerHasThem(t *testing.T) {
	java, jars := fakeJava(t, `for last; do :; done; cp -p "$last" classes.jsa`)
	made, err := os.Stat(ForTasks(t.Context(), java, jars, []string{"libraries/0-a.jar"}, t.Output()))
	if err != nil {
		t.Fatal(err)
	}
	_, _, sealErr := archive.Seal(jars[0])
	sealed, err := os.Stat(jars[0])
	if err := errors.Join(sealErr, err); err != nil {
		t.Fatal(err)
	}
	if made.Size() != sealed.Size() || !made.ModTime().Equal(sealed.ModTime()) {
		t.Errorf("the JVM saw %d bytes of %v, and a worker has %d of %v",
			made.Size(), made.ModTime(), sealed.Size(), sealed.ModTime())
	}
}

func TestOldReleasesOfJavaGetOnlyWhatTheyAccept(t *testing.T) {
	java, jars := fakeJava(t, "touch classes.jsa")
	java.Release = 8
	if path := ForDriver(t.Context(), java, jars, t.Output()); path != "" || Options(java, jars[0]) != nil {
		t.Errorf("Java 8 gets the archive %q and the options %q", path, Options(java, jars[0]))
	}
	const recorded = "@lambda-proxy a/B run\na/B\n"
	for release, want := range map[int]string{11: "a/B\n", 17: recorded} {
		if got := string(classList(recorded, release)); got != want {
			t.Errorf("the list for Java %d is %q, want %q", release, got, want)
		}
	}
}
