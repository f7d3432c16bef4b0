package examples

import (
	"os"
	"path/filepath"
	"testing"
)

func TestEditingAnyExampleChangesTheVersion(t *testing.T) {
	for _, p := range Programs() {
		dir := t.TempDir()
		if err := os.CopyFS(dir, source); err != nil {
			t.Fatal(err)
		}
		if digest(os.DirFS(dir)) != Version() {
			t.Fatal("a copy of the source has another version")
		}
		f, err := os.OpenFile(filepath.Join(dir, p.Name, p.Name+".go"), os.O_WRONLY, 0)
		if err != nil {
			t.Fatalf("the version leaves out %s: %v", p.Name, err)
		}
		_, _ = f.WriteString("!")
		if err := f.Close(); err != nil || digest(os.DirFS(dir)) == Version() {
			t.Errorf("editing %s left the version as it was: %v", p.Name, err)
		}
	}
}
