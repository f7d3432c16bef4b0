import java.io.IOException;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Counts words, but the mapper throws on the word that the setting fail.on names, by default "boom".
 * Arguments: [generic options] INPUT OUTPUT
 */
public class Throws {
  public static class Split extends Words.Split {
    @Override
    protected void map(Object key, Text line, Context out) throws IOException, InterruptedException {
      String word = out.getConfiguration().get("fail.on");
      if (word != null && Words.of(line).contains(word)) throw new IllegalStateException("cannot count " + word);
      super.map(key, line, out);
    }
  }

  public static void main(String[] args) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(args);
    args = options.getRemainingArgs();
    Job job = Words.count(options.getConfiguration(), "throws", args[0], args[1]);
    job.getConfiguration().setIfUnset("fail.on", "boom");
    job.setMapperClass(Split.class);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
