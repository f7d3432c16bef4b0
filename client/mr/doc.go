// Package mr defines MapReduce jobs, and runs them on a Tusk cluster.
//
// A mapper or a reducer is one function over its whole task: set-up is the code
// before its loop, and clean-up the code after. [Define] joins the two, and the
// compiler checks that their types meet. Keys are partitioned and ordered as
// Hadoop does it, so a job gives the part files that its Java twin gives.
//
// One binary is both driver and task: it sends itself to the workers, where a
// job is found by its name. There are three ways to write its main function:
//
//   - [Main] runs one job from the command line.
//   - [Program.Main] runs a driver, which can take flags and chain jobs.
//   - [RunIfTask], then [Dial] and [Cluster.Submit], leave all else to the caller.
//
// [Job.RunLocal] and package mrtest need no cluster.
//
// # What a job's code can rely on
//
// Keys and values that the code is given are borrowed: one that holds memory,
// such as a []byte, is valid only until the loop that yielded it moves on. In
// turn emit copies what it is given, so buffers can be reused. Emit is for one
// goroutine at a time, which need not be the one that reads. If either fails,
// as on a full disk, the task's input ends early and the attempt fails.
//
// A task may run more than once, even twice at the same time, and exactly one
// attempt counts. Effects other than emit and counters must allow for that.
// The values of a key reach the reducer in no particular order.
//
// Each attempt is a process of its own. What it prints goes to its log, and the
// end of that reaches the submitter if the task fails for good.
package mr
