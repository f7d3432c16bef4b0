// Command hdfs reads and changes the files of a Tusk cluster.
package main

import "github.com/tusk/tusk/cmd/cli"

func main() { cli.Main("hdfs") }
