// Command lookup is a user's job that prints the side file named on each line.
package main

import (
	"fmt"
	"iter"
	"os"

	"github.com/tusk/tusk/client/mr"
)

func lookup(_ *mr.Task, lines iter.Seq2[int64, []byte], emit func([]byte, []byte)) error {
	for _, name := range lines {
		text, err := os.ReadFile(string(name))
		if err != nil {
			fmt.Fprintln(os.Stderr, "about to give up")
			panic(err)
		}
		emit(name, text)
	}
	return nil
}

func main() {
	mr.Main(mr.Define("lookup", "print side files", mr.Stages[[]byte, []byte]{
		Map:    mr.Map(mr.Lines, lookup),
		Output: mr.Text(mr.Bytes, mr.Bytes),
	}))
}
