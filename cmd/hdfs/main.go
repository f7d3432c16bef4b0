// Command hdfs reads and changes the files of a Tusk cluster.
package main

import "github.com/tusk/tusk/internal/cli"

func main() { cli.Main("hdfs") }
