package examples

import (
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"strings"
)

//go:embed *.go */*.go
var source embed.FS

// Version returns a digest of the built-in programs' source. A job runs from the workers' own binary only if that
// binary has the same digest.
func Version() string { return digest(source) }

func digest(tree fs.FS) string {
	sum := sha256.New()
	_ = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, _ error) error { // embedded files cannot fail
		if !entry.IsDir() && !strings.HasSuffix(name, "_test.go") {
			text, _ := fs.ReadFile(tree, name)
			fmt.Fprintf(sum, "%s %d %s", name, len(text), text)
		}
		return nil
	})
	return fmt.Sprintf("%x", sum.Sum(nil))
}
