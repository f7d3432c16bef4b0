package integration

import (
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/tusk/tusk/cmd/cli"
)

// bin holds the commands: links to this test binary, so that the race detector
// and the test cache cover the daemons too.
var bin string

func TestMain(m *testing.M) {
	cli.RunIfTask()
	programs := []string{"hdfs", "hadoop", "mapred", "mrjob", "tusk"}
	for _, name := range programs {
		if filepath.Base(os.Args[0]) == name {
			cli.Main(name)
		}
	}
	// A JVM starts this command by the binary's own path, and not through a link.
	if len(os.Args) > 1 && os.Args[1] == "serve-jvm" {
		cli.Main("tusk")
	}

	self, err := os.Executable()
	if err != nil {
		log.Fatal(err)
	}
	if bin, err = os.MkdirTemp("", "tusk-bin-"); err != nil {
		log.Fatal(err)
	}
	for _, name := range programs {
		if err := os.Symlink(self, filepath.Join(bin, name)); err != nil {
			log.Fatal(err)
		}
	}
	status := m.Run()
	_ = os.RemoveAll(bin)
	os.Exit(status)
}
