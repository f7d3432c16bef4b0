// Command mrjob runs MapReduce jobs on a Tusk cluster.
package main

import "github.com/tusk/tusk/cmd/cli"

func main() { cli.Main("mrjob") }
