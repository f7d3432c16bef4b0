import java.io.IOException;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Halves every word, a job a round, until a counter says that each word is one character long. Round N writes OUTPUT/N,
 * and prints an enum counter, a named counter and one of Hadoop's. Arguments: [generic options] INPUT OUTPUT
 */
public class Loop {
  enum Left { LONG_WORDS }

  public static class Halve extends Mapper<LongWritable, Text, Text, NullWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      for (String word : Words.of(line)) {
        int half = (word.codePointCount(0, word.length()) + 1) / 2;
        if (half > 1) out.getCounter(Left.LONG_WORDS).increment(1);
        out.getCounter("Words", "in round " + out.getConfiguration().get("round")).increment(1);
        out.write(new Text(word.substring(0, word.offsetByCodePoints(0, half))), NullWritable.get());
      }
    }
  }

  public static void main(String[] args) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(args);
    args = options.getRemainingArgs();
    String input = args[0];
    for (long round = 1, left = 1; left > 0; round++) {
      String output = args[1] + "/" + round;
      Job job = Words.count(options.getConfiguration(), "round " + round, input, output);
      job.getConfiguration().setLong("round", round);
      job.setMapperClass(Halve.class);
      job.setReducerClass(Reducer.class);
      job.setOutputValueClass(NullWritable.class);
      if (!job.waitForCompletion(false)) System.exit(1);
      Counters counters = job.getCounters();
      left = counters.findCounter(Left.LONG_WORDS).getValue();
      System.out.printf("round=%d long=%d words=%d distinct=%d%n", round, left,
          counters.findCounter("Words", "in round " + round).getValue(),
          counters.findCounter(TaskCounter.REDUCE_INPUT_GROUPS).getValue());
      input = output;
    }
  }
}
