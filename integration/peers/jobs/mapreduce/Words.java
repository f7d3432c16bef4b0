import java.io.IOException;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;

/** The word count that the other programs in this directory vary. This class is not a program itself. */
final class Words {
  private Words() {}

  static List<String> of(Text line) {
    return Arrays.stream(line.toString().split("\\s+")).filter(word -> !word.isEmpty()).toList();
  }

  public static class Split extends Mapper<Object, Text, Text, LongWritable> {
    @Override
    protected void map(Object key, Text line, Context out) throws IOException, InterruptedException {
      for (String word : of(line)) out.write(new Text(word), new LongWritable(1));
    }
  }

  /** Returns a job, not yet submitted, that counts the words of input. */
  static Job count(Configuration conf, String name, String input, String output) throws IOException {
    Job job = Job.getInstance(conf, name);
    job.setJarByClass(Words.class);
    job.setMapperClass(Split.class);
    job.setReducerClass(LongSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(LongWritable.class);
    FileInputFormat.setInputPaths(job, input);
    FileOutputFormat.setOutputPath(job, new Path(output));
    return job;
  }
}
