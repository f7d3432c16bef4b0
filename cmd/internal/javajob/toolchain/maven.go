package toolchain

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
)

//go:embed pom.xml
var pom []byte

// fromMaven returns a directory with the jars that pom.xml names. The first call runs Maven, which uses the user's own
// mirrors and proxies.
func fromMaven(ctx context.Context, notes io.Writer) (string, error) {
	key, _ := Key(string(pom), nil)
	return Cached("hadoop-"+key, func(dir string) error {
		maven, err := exec.LookPath("mvn")
		if err != nil {
			return errors.New("a Java job needs Hadoop's jars; set HADOOP_HOME to an installation of Hadoop, " +
				"or install Maven, with which Tusk gets the jars")
		}
		if err := os.WriteFile(filepath.Join(dir, "pom.xml"), pom, 0o600); err != nil {
			return err
		}
		fmt.Fprintln(notes, "tusk: getting Hadoop's jars with Maven, which happens only once")
		cmd := exec.CommandContext(ctx, maven, "--batch-mode", "--quiet", "dependency:copy-dependencies",
			"-DincludeScope=runtime", "-DoutputDirectory=.")
		cmd.Dir = dir
		if output, err := cmd.CombinedOutput(); err != nil {
			const format = "get Hadoop's jars with Maven: %w; mend Maven's settings, or set HADOOP_HOME\n%s"
			return fmt.Errorf(format, err, output)
		}
		return nil
	})
}
