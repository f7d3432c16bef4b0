// Command tusk runs a Tusk cluster, or one daemon of it.
package main

import "github.com/tusk/tusk/cmd/cli"

func main() { cli.Main("tusk") }
