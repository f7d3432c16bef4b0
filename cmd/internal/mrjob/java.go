package mrjob

import (
	"archive/zip"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tusk/tusk/client/mr"
	"github.com/tusk/tusk/cmd/internal/javajob"
	"github.com/tusk/tusk/cmd/internal/streaming"
)

const streamingMain = "org/apache/hadoop/streaming/HadoopStreaming.class"

// runJar runs a jar as "hadoop jar" does. Hadoop's streaming jar is the exception: Tusk's own streaming starts far
// sooner and needs no Java, so the jar itself runs only if the job names Java classes, and otherwise need not exist.
func runJar(cmd *cobra.Command, jar string, inv mr.Invocation) error {
	isStreaming := strings.Contains(filepath.Base(jar), "streaming")
	r, err := zip.OpenReader(jar)
	if err == nil {
		_, statErr := fs.Stat(r, streamingMain)
		isStreaming = statErr == nil && !streaming.NeedsJava(inv.Args)
		err = r.Close()
	}
	switch {
	case isStreaming:
		return stream(cmd, inv)
	case errors.Is(err, os.ErrNotExist):
		return fmt.Errorf("there is no jar %s", jar)
	case err != nil:
		return fmt.Errorf("%s cannot be read as a jar: %w", jar, err)
	}
	return javajob.Launch{
		Class: javajob.RunJar, Args: append([]string{jar}, inv.Args...),
		Connect: inv.Connect, Stdout: inv.Stdout, Stderr: inv.Stderr,
	}.Run(cmd.Context())
}
