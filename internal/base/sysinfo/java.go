package sysinfo

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// Java describes an installed JRE or JDK.
type Java struct {
	Home string
	// Release is a number such as 8 or 17, and Version the full version, such as "17.0.15".
	Release int
	Version string
}

// Tool returns the path of one of the installation's programs, such as "java" or "javac".
func (j Java) Tool(name string) string { return filepath.Join(j.Home, "bin", name) }

// javaVersion matches the version in an installation's file "release". Java 8 calls itself 1.8.
var javaVersion = regexp.MustCompile(`(?m)^JAVA_VERSION="((?:1\.)?(\d+)[^"]*)"`)

// FindJava returns the Java in JAVA_HOME or, if that is not set, on PATH. It starts no JVM.
func FindJava() (Java, error) {
	home := os.Getenv("JAVA_HOME")
	if home == "" {
		program, err := exec.LookPath("java")
		if err == nil {
			program, err = filepath.EvalSymlinks(program)
		}
		if err != nil {
			return Java{}, errors.New("there is no java on PATH; install a JDK, or set JAVA_HOME")
		}
		if home = filepath.Dir(filepath.Dir(program)); filepath.Base(home) == "jre" { // as within a JDK 8
			home = filepath.Dir(home)
		}
	}
	release, _ := os.ReadFile(filepath.Join(home, "release"))
	m := javaVersion.FindSubmatch(release)
	if m == nil {
		return Java{}, fmt.Errorf("%s is not an installation of Java; set JAVA_HOME to a JDK's directory", home)
	}
	n, err := strconv.Atoi(string(m[2]))
	return Java{Home: home, Release: n, Version: string(m[1])}, err
}
