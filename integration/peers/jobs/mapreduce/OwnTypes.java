import java.io.*;
import java.util.*;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.reduce.LongSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Lists the words of each length with their counts, in descending order, by a secondary sort. Uses its own Writable,
 * partitioner, and sort and grouping comparators, and a combiner. Arguments: [generic options] INPUT OUTPUT
 */
public class OwnTypes {
  public static class Key implements WritableComparable<Key> {
    int length;
    String word;

    @Override
    public void write(DataOutput out) throws IOException {
      WritableUtils.writeVInt(out, length);
      Text.writeString(out, word);
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      length = WritableUtils.readVInt(in);
      word = Text.readString(in);
    }

    /** This order differs from LengthThenDescending, so the output shows which of the two sorted it. */
    @Override
    public int compareTo(Key other) {
      return word.compareTo(other.word);
    }
  }

  public static class SameLength extends WritableComparator {
    public SameLength() {
      super(Key.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes") // as in the overridden method
    public int compare(WritableComparable a, WritableComparable b) {
      return Integer.compare(((Key) a).length, ((Key) b).length);
    }
  }

  public static class LengthThenDescending extends SameLength {
    @Override
    @SuppressWarnings("rawtypes") // as in the overridden method
    public int compare(WritableComparable a, WritableComparable b) {
      int byLength = super.compare(a, b);
      return byLength != 0 ? byLength : ((Key) b).compareTo((Key) a);
    }
  }

  public static class ByLength extends Partitioner<Key, LongWritable> {
    @Override
    public int getPartition(Key key, LongWritable count, int partitions) {
      return key.length % partitions;
    }
  }

  public static class Split extends Mapper<LongWritable, Text, Key, LongWritable> {
    @Override
    protected void map(LongWritable offset, Text line, Context out) throws IOException, InterruptedException {
      Key key = new Key();
      for (String word : Words.of(line)) {
        key.length = word.length();
        key.word = word;
        out.write(key, new LongWritable(1));
      }
    }
  }

  /** Relies on Hadoop to change the key's fields as the values of a group go by. */
  public static class ListWords extends Reducer<Key, LongWritable, IntWritable, Text> {
    @Override
    protected void reduce(Key key, Iterable<LongWritable> counts, Context out)
        throws IOException, InterruptedException {
      Map<String, Long> inOrder = new LinkedHashMap<>();
      for (LongWritable count : counts) inOrder.merge(key.word, count.get(), Long::sum);
      out.write(new IntWritable(key.length), new Text(inOrder.toString()));
    }
  }

  public static void main(String[] args) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(args);
    args = options.getRemainingArgs();
    Job job = Words.count(options.getConfiguration(), "own types", args[0], args[1]);
    job.setMapperClass(Split.class);
    job.setMapOutputKeyClass(Key.class);
    job.setMapOutputValueClass(LongWritable.class);
    job.setCombinerClass(LongSumReducer.class);
    job.setPartitionerClass(ByLength.class);
    job.setSortComparatorClass(LengthThenDescending.class);
    job.setGroupingComparatorClass(SameLength.class);
    job.setReducerClass(ListWords.class);
    job.setNumReduceTasks(3);
    job.setOutputKeyClass(IntWritable.class);
    job.setOutputValueClass(Text.class);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
