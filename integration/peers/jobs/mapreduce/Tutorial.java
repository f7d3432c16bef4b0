import java.io.IOException;
import java.util.StringTokenizer;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;

/**
 * Counts words with the habits of many tutorials: no setJarByClass, package-private nested classes, Job's deprecated
 * constructor, no generic options and no System.exit. Arguments: INPUT OUTPUT
 */
public class Tutorial {
  static class Map extends Mapper<LongWritable, Text, Text, IntWritable> {
    @Override
    public void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      for (StringTokenizer words = new StringTokenizer(line.toString()); words.hasMoreTokens(); ) {
        line.set(words.nextToken());
        out.write(line, new IntWritable(1));
      }
    }
  }

  static class Reduce extends Reducer<Text, IntWritable, Text, IntWritable> {
    @Override
    public void reduce(Text word, Iterable<IntWritable> counts, Context out) throws IOException, InterruptedException {
      int sum = 0;
      for (IntWritable count : counts) sum += count.get();
      out.write(word, new IntWritable(sum));
    }
  }

  @SuppressWarnings("deprecation")
  public static void main(String[] args) throws Exception {
    Job job = new Job(new Configuration(), "My Word Count Program");
    job.setMapperClass(Map.class);
    job.setReducerClass(Reduce.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(IntWritable.class);
    Path output = new Path(args[1]);
    FileInputFormat.addInputPath(job, new Path(args[0]));
    FileOutputFormat.setOutputPath(job, output);
    output.getFileSystem(job.getConfiguration()).delete(output, true);
    job.waitForCompletion(true);
  }
}
