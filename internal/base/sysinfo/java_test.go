package sysinfo

import (
	"os"
	"path/filepath"
	"testing"
)

func TestJavasReleaseIsReadFromItsHome(t *testing.T) {
	for version, want := range map[string]int{"1.8.0_392": 8, "17.0.15": 17, "25": 25, "26-ea": 26, "": 0} {
		home := t.TempDir()
		t.Setenv("JAVA_HOME", home)
		if err := os.WriteFile(filepath.Join(home, "release"), []byte("OS=x\nJAVA_VERSION=\""+version+"\"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		if java, err := FindJava(); java.Release != want || (err != nil) != (want == 0) {
			t.Errorf("%s: got %+v, %v", version, java, err)
		}
	}
}
