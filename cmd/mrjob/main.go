// Command mrjob runs MapReduce jobs on a Tusk cluster.
package main

import "github.com/tusk/tusk/internal/cli"

func main() { cli.Main("mrjob") }
