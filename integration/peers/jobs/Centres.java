import java.io.*;
import java.net.URI;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configured;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.*;

/**
 * k-means on whole numbers, one a line. Round N reads the centres of the round before from a cache
 * file, and writes its own to OUTPUT/N. Arguments: [-D key=value]... POINTS CENTRES OUTPUT ROUNDS
 */
public class Centres extends Configured implements Tool {
  public static class Nearest extends Mapper<LongWritable, Text, LongWritable, LongWritable> {
    private List<Long> centres;

    @Override
    protected void setup(Context task) throws IOException {
      centres = Files.readAllLines(new File("centres").toPath()).stream().map(Long::valueOf).toList();
    }

    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      long point = Long.parseLong(line.toString());
      long centre = Collections.min(centres, Comparator.comparingLong(c -> Math.abs(c - point)));
      out.write(new LongWritable(centre), new LongWritable(point));
    }
  }

  public static class Mean extends Reducer<LongWritable, LongWritable, LongWritable, NullWritable> {
    @Override
    protected void reduce(LongWritable centre, Iterable<LongWritable> points, Context out) throws IOException, InterruptedException {
      LongSummaryStatistics all = new LongSummaryStatistics();
      points.forEach(point -> all.accept(point.get()));
      out.write(new LongWritable(all.getSum() / all.getCount()), NullWritable.get());
    }
  }

  @Override
  public int run(String[] args) throws Exception {
    Path centres = new Path(args[1]);
    for (int round = 1; round <= Integer.parseInt(args[3]); round++) {
      Path output = new Path(args[2], Integer.toString(round));
      Job job = Job.getInstance(getConf(), "centres");
      job.setJarByClass(Centres.class);
      job.addCacheFile(new URI(centres.getFileSystem(getConf()).makeQualified(centres) + "#centres"));
      job.setMapperClass(Nearest.class);
      job.setReducerClass(Mean.class);
      job.setMapOutputKeyClass(LongWritable.class);
      job.setMapOutputValueClass(LongWritable.class);
      FileInputFormat.setInputPaths(job, args[0]);
      FileOutputFormat.setOutputPath(job, output);
      if (!job.waitForCompletion(false)) return 1;
      centres = new Path(output, "part-r-00000");
    }
    return 0;
  }

  public static void main(String[] args) throws Exception {
    System.exit(ToolRunner.run(new Centres(), args));
  }
}
