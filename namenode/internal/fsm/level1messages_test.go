package fsm

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

// At feature level 1 a rejected command's message is part of a retry cache row. Namenodes of two releases
// apply the same log during a rolling upgrade, so a reworded message would make their states differ.
// The list holds the format strings, and the phrases put into them, that the level 1 release had.
func TestLevel1MessagesKeepTheirWords(t *testing.T) {
	released, err := os.ReadFile("testdata/level1_messages.txt")
	if err != nil {
		t.Fatal(err)
	}
	present := stringLiterals(t, ".", "../../../internal/hdfs/fspath")
	for message := range strings.SplitSeq(strings.TrimSpace(string(released)), "\n") {
		if !present[message] {
			t.Errorf("this message is gone or reworded; restore it: %s", message)
		}
	}
}

// stringLiterals returns the string literals, and the sums of them, in the non-test Go files of dirs.
func stringLiterals(t *testing.T, dirs ...string) map[string]bool {
	found := map[string]bool{}
	files := token.NewFileSet()
	for _, dir := range dirs {
		paths, _ := filepath.Glob(filepath.Join(dir, "*.go")) // the pattern is valid
		for _, path := range paths {
			if strings.HasSuffix(path, "_test.go") {
				continue
			}
			file, err := parser.ParseFile(files, path, nil, 0)
			if err != nil {
				t.Fatal(err)
			}
			for node := range ast.Preorder(file) {
				if text, ok := literalText(node); ok {
					found[text] = true
				}
			}
		}
	}
	return found
}

func literalText(node ast.Node) (text string, ok bool) {
	switch n := node.(type) {
	case *ast.BasicLit:
		text, err := strconv.Unquote(n.Value)
		return text, err == nil
	case *ast.BinaryExpr:
		left, leftOK := literalText(n.X)
		right, rightOK := literalText(n.Y)
		return left + right, leftOK && rightOK
	}
	return "", false
}
