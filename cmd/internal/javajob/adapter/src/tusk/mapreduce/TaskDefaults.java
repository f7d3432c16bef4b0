package tusk.mapreduce;

import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import tusk.mapreduce.sort.SortingCollector;

/** Replaces those of Hadoop's defaults that cost a task time. A value that the user has set stays. */
final class TaskDefaults {
  private TaskDefaults() {}

  static void apply(JobConf job) {
    replaceDefault(job, MRJobConfig.MAP_OUTPUT_COLLECTOR_CLASS_ATTR, SortingCollector.class.getName());
    // Hadoop merges 10 segments at once, which would cost most reducers a pass over the disk.
    replaceDefault(job, MRJobConfig.IO_SORT_FACTOR, "128");
    // Hadoop reads text in blocks of this size, by default 4 KiB.
    replaceDefault(job, "io.file.buffer.size", "65536");
  }

  /** job.xml records where each value came from, and Hadoop's defaults come from files named *-default.xml. */
  private static void replaceDefault(JobConf job, String key, String value) {
    String[] sources = job.getPropertySources(key);
    if (sources == null || sources[0].endsWith("-default.xml")) {
      job.set(key, value);
    }
  }
}
