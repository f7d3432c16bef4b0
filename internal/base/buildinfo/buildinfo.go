// Package buildinfo says which build of Tusk this is.
package buildinfo

import (
	"fmt"
	"runtime"
	"runtime/debug"
)

// Version returns the module's version, which for an untagged build names its commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

// Describe returns the version with its commit, toolchain and platform.
func Describe() string {
	commit := "unknown" // Go records the commit only for a build in a git checkout
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, s := range info.Settings {
			if s.Key == "vcs.revision" {
				commit = s.Value
			}
		}
	}
	return fmt.Sprintf("%s (commit %s, %s, %s/%s)", Version(), commit, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}
