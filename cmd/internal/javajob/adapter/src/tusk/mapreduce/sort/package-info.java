/**
 * Package sort holds the sort of a Java map task and the merge of a Java reduce task. Hadoop's own classes call a
 * comparator for each comparison, and pass each byte of a record's header through a checksum stream. The classes here
 * sort numbers made from the keys' leading bytes, and read and write in blocks.
 *
 * <p>The files are Hadoop's IFiles, so either side also works with Hadoop's other side. A file holds one segment for
 * each partition:
 *
 * <pre>
 * segment = compress(record... vint(-1) vint(-1)) crc32
 * record  = vint(key length) vint(value length) key value
 * </pre>
 *
 * <p>Keys come out in the order of the job's sort comparator. As in Hadoop, records with equal keys have no defined
 * order, and a combiner may run any number of times. A map holds at most mapreduce.task.io.sort.mb and one record in
 * its sort buffer. A merge reads at most mapreduce.task.io.sort.factor segments at once. No class starts a thread.
 */
package tusk.mapreduce.sort;
