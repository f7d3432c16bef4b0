// Package release says which build of Tusk this is.
package release

import "runtime/debug"

// Version returns the module's version, which for an untagged build names its commit.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
