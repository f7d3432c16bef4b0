import java.io.IOException;
import java.util.Iterator;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapred.lib.*;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Counts "word@file" with the mapred API, in descending order, with a combiner and two partitions by length. The named
 * output "once" repeats the keys that occur once. Prints two counters. Arguments: [generic options] INPUT OUTPUT
 */
public class OldApi {
  enum Seen { WORDS }

  public static class Split extends MapReduceBase implements Mapper<LongWritable, Text, Text, LongWritable> {
    private String file;

    @Override
    public void configure(JobConf job) {
      file = new Path(job.get("map.input.file")).getName();
    }

    @Override
    public void map(LongWritable offset, Text line, OutputCollector<Text, LongWritable> out, Reporter reporter)
        throws IOException {
      reporter.incrCounter("Input", "lines", 1);
      for (String word : Words.of(line)) {
        reporter.incrCounter(Seen.WORDS, 1);
        out.collect(new Text(word + "@" + file), new LongWritable(1));
      }
    }
  }

  public static class ByLength extends MapReduceBase implements Partitioner<Text, LongWritable> {
    @Override
    public int getPartition(Text key, LongWritable count, int partitions) {
      return key.getLength() % partitions;
    }
  }

  public static class Descending extends Text.Comparator {
    @Override
    public int compare(byte[] a, int aStart, int aLength, byte[] b, int bStart, int bLength) {
      return super.compare(b, bStart, bLength, a, aStart, aLength);
    }
  }

  public static class Sum implements Reducer<Text, LongWritable, Text, LongWritable> {
    private MultipleOutputs named;

    @Override
    public void configure(JobConf job) {
      named = new MultipleOutputs(job);
    }

    @Override
    @SuppressWarnings("unchecked") // getCollector returns a raw type
    public void reduce(Text key, Iterator<LongWritable> counts, OutputCollector<Text, LongWritable> out,
        Reporter reporter) throws IOException {
      long sum = 0;
      while (counts.hasNext()) sum += counts.next().get();
      out.collect(key, new LongWritable(sum));
      if (sum == 1) named.getCollector("once", reporter).collect(key, NullWritable.get());
    }

    @Override
    public void close() throws IOException {
      named.close();
    }
  }

  public static void main(String[] args) throws Exception {
    JobConf job = new JobConf(OldApi.class);
    args = new GenericOptionsParser(job, args).getRemainingArgs();
    job.setJobName("old API");
    job.setMapperClass(Split.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setPartitionerClass(ByLength.class);
    job.setOutputKeyComparatorClass(Descending.class);
    job.setReducerClass(Sum.class);
    job.setNumReduceTasks(2);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.setInputPaths(job, args[0]);
    FileOutputFormat.setOutputPath(job, new Path(args[1]));
    MultipleOutputs.addNamedOutput(job, "once", TextOutputFormat.class, Text.class, NullWritable.class);
    Counters counters = JobClient.runJob(job).getCounters();
    System.out.println("lines=" + counters.findCounter("Input", "lines").getValue());
    System.out.println("words=" + counters.getCounter(Seen.WORDS));
  }
}
