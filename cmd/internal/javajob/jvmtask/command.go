package jvmtask

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/tusk/tusk/cmd/internal/javajob/classdata"
	"github.com/tusk/tusk/cmd/internal/javajob/toolchain"
	"github.com/tusk/tusk/internal/base/sysinfo"
	"github.com/tusk/tusk/internal/mapred/jobid"
	"github.com/tusk/tusk/internal/mapred/task"
)

// command returns the command that starts the attempt's JVM.
func command(a *task.Attempt) (*exec.Cmd, error) {
	java, err := sysinfo.FindJava()
	if err != nil {
		return nil, err
	}
	job := a.Spec.GetJob().GetJava()
	jvm := job.GetMaps()
	if a.ID.Kind == jobid.Reduce {
		jvm = job.GetReduces()
	}
	// The worker's settings for Hadoop's clients come last, for a task that makes a Configuration of its own.
	classPath := append(expandWildcards(job.GetClassPath()), os.Getenv("HADOOP_CONF_DIR"))
	args := []string{"-Djava.io.tmpdir=" + a.Dir}
	// The class data archive is beside Hadoop's jars, and fits only if those come first.
	args = append(args, classdata.Options(java, filepath.Join(filepath.Dir(classPath[0]), classdata.FileName))...)
	for _, option := range jvm.GetOptions() {
		args = append(args, strings.ReplaceAll(option, "@taskid@", a.ID.String()))
	}
	cmd := exec.Command(java.Tool("java"), append(args, "tusk.mapreduce.TaskMain")...)
	cmd.Env = append(os.Environ(), "CLASSPATH="+toolchain.ClassPath(classPath))
	for _, variable := range jvm.GetEnvironment() {
		cmd.Env = append(cmd.Env, expandVariables(variable, cmd.Env))
	}
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	return cmd, nil
}

// expandWildcards replaces each DIR/* with the jars in DIR. The JVM would do the same, but in no particular order.
func expandWildcards(classPath []string) (expanded []string) {
	for _, entry := range classPath {
		if filepath.Base(entry) != "*" {
			expanded = append(expanded, entry)
			continue
		}
		dir := filepath.Dir(entry)
		files, _ := os.ReadDir(dir) // a class path may name directories that do not exist
		for _, f := range files {
			jar := filepath.Join(dir, f.Name())
			if strings.EqualFold(filepath.Ext(jar), ".jar") && !slices.Contains(expanded, jar) {
				expanded = append(expanded, jar)
			}
		}
	}
	return expanded
}

// reference matches $NAME, ${NAME} and YARN's {{NAME}}.
var reference = regexp.MustCompile(`\$\w+|\$\{\w+\}|\{\{\w+\}\}`)

// expandVariables replaces the references in text with the values in env, in which a later entry takes precedence.
func expandVariables(text string, env []string) string {
	return reference.ReplaceAllStringFunc(text, func(ref string) (value string) {
		for _, variable := range env {
			if v, ok := strings.CutPrefix(variable, strings.Trim(ref, "${}")+"="); ok {
				value = v
			}
		}
		return value
	})
}
