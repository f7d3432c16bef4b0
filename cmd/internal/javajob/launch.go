// Package javajob runs Hadoop's Java jobs on Tusk's scheduler, unmodified. This package starts a driver's JVM, as
// Hadoop's launcher script does, and sets up a directory for Hadoop's own launcher. Its subpackages do the rest:
//
//	toolchain  finds the JDK and Hadoop's jars on the submitter's machine
//	adapter    holds the Java classes that connect Hadoop's to Tusk, and compiles them
//	classdata  archives Hadoop's classes, so that JVMs start faster
//	pipe       carries messages between a JVM and a Go process
//	driver     serves a driver's JVM: it submits the jobs, and reports on them
//	jvmtask    runs one attempt in a JVM, on a worker
//
// No JVM is started, and nothing is downloaded or compiled, until a user asks for Java.
package javajob

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tusk/tusk/client"
	"github.com/tusk/tusk/cmd/internal/hadoopconf"
	"github.com/tusk/tusk/cmd/internal/javajob/adapter"
	"github.com/tusk/tusk/cmd/internal/javajob/classdata"
	"github.com/tusk/tusk/cmd/internal/javajob/driver"
	"github.com/tusk/tusk/cmd/internal/javajob/pipe"
	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
	"github.com/tusk/tusk/cmd/internal/output"
	"github.com/tusk/tusk/internal/format/hadoopxml"
)

// The main classes of Hadoop's commands.
const (
	RunJar    = "org.apache.hadoop.util.RunJar"      // hadoop jar
	JobClient = "org.apache.hadoop.mapred.JobClient" // mapred job
)

const (
	// tokenLifetime bounds a driver's delegation token, in case the command is killed before it can cancel the token.
	tokenLifetime = 7 * 24 * time.Hour
	// stopTimeout is how long an interrupted driver has for its shutdown hooks.
	stopTimeout = 10 * time.Second
)

// A Launch is one run of a Java program as a client of the cluster.
type Launch struct {
	Class string
	Args  []string
	// Connect returns the cluster's configuration. It may start the local cluster.
	Connect        func(context.Context) (client.Config, error)
	Stdout, Stderr io.Writer
}

// Run runs the program to its end. If it exits with a status other than 0, the error is an output.ExitStatus. If ctx
// ends, Run stops the program and kills the jobs that it has submitted.
func (l Launch) Run(ctx context.Context) error {
	tools, err := toolchain.Find(ctx, l.Stderr)
	if err != nil {
		return err
	}
	adapterJar, err := adapter.Build(ctx, tools)
	if err != nil {
		return err
	}
	cfg, err := l.Connect(ctx)
	if err != nil {
		return err
	}
	confDir, err := os.MkdirTemp("", "tusk-hadoop-conf-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(confDir)
	written, err := writeLaunchConf(ctx, cfg, confDir)
	defer written.CancelToken(ctx, cfg)
	if err != nil {
		return err
	}

	jars := append([]string{adapterJar}, tools.HadoopFirst().WithCompactDefaults()...)
	classPath := slices.Concat(jars, []string{confDir},
		filepath.SplitList(os.Getenv("HADOOP_CONF_DIR")), filepath.SplitList(os.Getenv("HADOOP_CLASSPATH")))
	args := slices.Concat(
		toolchain.JVMOptions(),
		classdata.Options(tools.Java, classdata.ForDriver(ctx, tools.Java, jars, l.Stderr)),
		// Turn off the JVM's optimizing compiler, which costs more than it saves in a driver that mostly waits. HADOOP_OPTS
		// can undo this.
		[]string{"-XX:TieredStopAtLevel=1"},
		[]string{"-Dtusk.launched=true", "-Dlog4j.configuration=file:" + logSettings(confDir)},
		toolchain.SplitOptions(os.Getenv("HADOOP_OPTS")+" "+os.Getenv("HADOOP_CLIENT_OPTS")),
		[]string{"-cp", toolchain.ClassPath(classPath), l.Class}, l.Args)
	jvm := exec.CommandContext(ctx, tools.Java.Tool("java"), args...)
	jvm.Env = append(os.Environ(), "HADOOP_USER_NAME="+cfg.User)
	jvm.Stdin, jvm.Stdout, jvm.Stderr = os.Stdin, l.Stdout, l.Stderr
	jvm.Cancel, jvm.WaitDelay = func() error { return jvm.Process.Signal(syscall.SIGTERM) }, stopTimeout
	return serve(ctx, jvm, &driver.Session{
		Connect: func(context.Context) (client.Config, error) { return cfg, nil }, Stderr: l.Stderr,
	})
}

// serve runs a JVM, and answers its requests until it ends.
func serve(ctx context.Context, jvm *exec.Cmd, session *driver.Session) error {
	conn, closePipes, err := pipe.Start(jvm)
	if err != nil {
		return err
	}
	var serving sync.WaitGroup
	serving.Go(func() { err = session.Serve(ctx, conn) })
	waitErr := jvm.Wait()
	closePipes()
	serving.Wait()
	if code := jvm.ProcessState.ExitCode(); err == nil && code > 0 {
		return output.ExitStatus(code)
	}
	return errors.Join(err, waitErr)
}

// writeLaunchConf writes the settings of one launch to dir: those in the user's HADOOP_CONF_DIR, and the cluster's.
// Hadoop reads only the first file of each name on its class path, so it cannot combine the two itself.
func writeLaunchConf(ctx context.Context, cfg client.Config, dir string) (hadoopconf.Written, error) {
	own, err := hadoopxml.Load()
	if err != nil {
		return hadoopconf.Written{}, err
	}
	if from := os.Getenv("HADOOP_CONF_DIR"); from != "" {
		if err := own.ReadFile(filepath.Join(from, mapredSite)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return hadoopconf.Written{}, err
		}
	}
	maps.DeleteFunc(own, func(key, _ string) bool {
		replaced := []string{"fs.defaultFS", "fs.default.name", "hadoop.token.files", frameworkKey, commandKey}
		return slices.Contains(replaced, key) || strings.HasPrefix(key, environmentPrefix)
	})
	written, err := hadoopconf.Write(ctx, cfg, dir, hadoopconf.Options{TokenLifetime: tokenLifetime, Extra: own})
	if err != nil {
		return written, err
	}
	return written, writeJobSettings(dir, cfg, written.Cluster, own)
}

// logSettings returns the path of the user's log4j.properties, or else of the one in confDir.
func logSettings(confDir string) string {
	if dir := os.Getenv("HADOOP_CONF_DIR"); dir != "" {
		if _, err := os.Stat(filepath.Join(dir, log4jFile)); err == nil {
			confDir = dir
		}
	}
	return filepath.Join(confDir, log4jFile)
}

// Serve answers the requests of a driver's JVM that has started this process, until that JVM ends.
func Serve(
	ctx context.Context, in io.Reader, out, stderr io.Writer, connect func(context.Context) (client.Config, error),
) error {
	return (&driver.Session{Connect: connect, Stderr: stderr}).Serve(ctx, pipe.New(in, out))
}

// ClassPath returns the class path against which to compile a job.
func ClassPath(ctx context.Context, notes io.Writer) (string, error) {
	jars, err := toolchain.HadoopJars(ctx, notes)
	return toolchain.ClassPath(append(jars, filepath.SplitList(os.Getenv("HADOOP_CLASSPATH"))...)), err
}
