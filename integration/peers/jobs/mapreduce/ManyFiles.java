import java.io.IOException;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.*;
import org.apache.hadoop.mapreduce.lib.output.*;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Counts words into the SequenceFiles of OUTPUT/counts. A second job adds those counts to the text's, through
 * MultipleInputs, and writes the doubled counts through MultipleOutputs: to OUTPUT/doubled/rare-r-* for a word that
 * occurs once, and else to OUTPUT/doubled/length/N-r-*. Arguments: [generic options] INPUT OUTPUT
 */
public class ManyFiles {
  public static class Route extends Reducer<Text, LongWritable, Text, LongWritable> {
    private MultipleOutputs<Text, LongWritable> outputs;

    @Override
    protected void setup(Context task) {
      outputs = new MultipleOutputs<>(task);
    }

    @Override
    protected void reduce(Text word, Iterable<LongWritable> counts, Context task)
        throws IOException, InterruptedException {
      long sum = 0;
      for (LongWritable count : counts) sum += count.get();
      if (sum == 2) outputs.write("rare", word, new LongWritable(sum));
      else outputs.write(word, new LongWritable(sum), "length/" + word.getLength());
    }

    @Override
    protected void cleanup(Context task) throws IOException, InterruptedException {
      outputs.close();
    }
  }

  public static void main(String[] args) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(args);
    args = options.getRemainingArgs();
    Job count = Words.count(options.getConfiguration(), "count", args[0], args[1] + "/counts");
    count.setOutputFormatClass(SequenceFileOutputFormat.class);
    if (!count.waitForCompletion(true)) System.exit(1);

    Job job = Words.count(options.getConfiguration(), "many files", args[0], args[1] + "/doubled");
    MultipleInputs.addInputPath(job, new Path(args[0]), TextInputFormat.class, Words.Split.class);
    MultipleInputs.addInputPath(job, new Path(args[1], "counts"), SequenceFileInputFormat.class, Mapper.class);
    job.setReducerClass(Route.class);
    job.setNumReduceTasks(2);
    LazyOutputFormat.setOutputFormatClass(job, TextOutputFormat.class);
    MultipleOutputs.addNamedOutput(job, "rare", TextOutputFormat.class, Text.class, LongWritable.class);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
