/**
 * Connects Hadoop's MapReduce classes to Tusk. In a driver, {@link tusk.mapreduce.TuskProvider} takes the place of
 * YARN. In a task's JVM, {@link tusk.mapreduce.TaskMain} runs Hadoop's own MapTask or ReduceTask.
 *
 * <p>Neither talks to Tusk's daemons. Each exchanges messages with a Go process over a {@link tusk.mapreduce.Pipe},
 * and that process holds the credential and follows failovers. These classes use only what Hadoop 3.3 to 3.5 have in
 * common, and nothing that the shaded client jars rename.
 */
package tusk.mapreduce;
