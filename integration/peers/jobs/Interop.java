import java.io.*;
import java.nio.file.Files;
import java.util.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FsShell;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.aggregate.ValueAggregatorReducer;
import org.apache.hadoop.mapreduce.lib.input.*;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.partition.*;

/** Does what each line of a script says, in one JVM. The words of a line are separated by tabs. */
public class Interop {
  /** A name and a number: ordered by name, and then by falling number. */
  public static class Reading implements WritableComparable<Reading> {
    final Text name = new Text();
    long number;

    public void write(DataOutput out) throws IOException { name.write(out); out.writeLong(number); }
    public void readFields(DataInput in) throws IOException { name.readFields(in); number = in.readLong(); }
    public int hashCode() { return name.hashCode(); }
    public String toString() { return name + "\t" + number; }

    public int compareTo(Reading other) {
      int byName = name.compareTo(other.name);
      return byName != 0 ? byName : Long.compare(other.number, number);
    }
  }

  public static class ByName extends WritableComparator {
    public ByName() { super(Reading.class, true); }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) { return ((Reading) a).name.compareTo(((Reading) b).name); }
  }

  public static class Parse extends Mapper<Text, Text, Reading, NullWritable> {
    @Override
    protected void map(Text name, Text number, Context out) throws IOException, InterruptedException {
      Reading key = new Reading();
      key.name.set(name);
      key.number = Long.parseLong(number.toString());
      out.write(key, NullWritable.get());
    }
  }

  /** Writes each reading with a seventh of its place in its group. */
  public static class Rank extends Reducer<Reading, NullWritable, Reading, DoubleWritable> {
    @Override
    protected void reduce(Reading key, Iterable<NullWritable> values, Context out) throws IOException, InterruptedException {
      int place = 0;
      for (NullWritable ignored : values) out.write(key, new DoubleWritable(place++ / 7.0));
    }
  }

  /** KIND IN OUT [KEY=VALUE]... */
  static void runJob(String[] words) throws Exception {
    Configuration conf = new Configuration();
    conf.set("hadoop.tmp.dir", new File("tmp").getAbsolutePath());
    conf.setInt("mapreduce.client.completion.pollinterval", 20);
    conf.setInt("mapreduce.task.io.sort.mb", 4);
    for (int i = 3; i < words.length; i++) conf.set(words[i].split("=", 2)[0], words[i].split("=", 2)[1]);
    Job job = Job.getInstance(conf);
    job.setInputFormatClass(KeyValueTextInputFormat.class);
    job.setOutputKeyClass(Text.class);
    switch (words[0]) {
      case "secondary" -> {
        job.setMapperClass(Parse.class);
        job.setMapOutputKeyClass(Reading.class);
        job.setMapOutputValueClass(NullWritable.class);
        job.setGroupingComparatorClass(ByName.class);
        job.setReducerClass(Rank.class);
      }
      case "aggregate" -> job.setReducerClass(ValueAggregatorReducer.class);
      default -> {
        job.setPartitionerClass(KeyFieldBasedPartitioner.class);
        job.setSortComparatorClass(KeyFieldBasedComparator.class);
      }
    }
    FileInputFormat.setInputPaths(job, words[1]);
    FileOutputFormat.setOutputPath(job, new Path(words[2]));
    if (!job.waitForCompletion(false)) throw new IOException("failed: " + String.join(" ", words));
  }

  /** write IN OUT CODEC UNIT, where UNIT is STREAM or a SequenceFile's compression type. */
  static void write(String[] words) throws Exception {
    Configuration conf = new Configuration();
    CompressionCodec codec = new CompressionCodecFactory(conf).getCodecByName(words[3]);
    File in = new File(words[1]);
    if (words[4].equals("STREAM")) {
      try (OutputStream out = codec.createOutputStream(new FileOutputStream(words[2] + codec.getDefaultExtension()))) {
        out.write(Files.readAllBytes(in.toPath()));
      }
      return;
    }
    try (SequenceFile.Writer out = SequenceFile.createWriter(conf, SequenceFile.Writer.file(new Path(words[2])),
        SequenceFile.Writer.keyClass(LongWritable.class), SequenceFile.Writer.valueClass(Text.class),
        SequenceFile.Writer.compression(SequenceFile.CompressionType.valueOf(words[4]), codec))) {
      for (String line : Files.readAllLines(in.toPath())) {
        out.append(new LongWritable(Long.parseLong(line.split("\t")[0])), new Text(line.split("\t", 2)[1]));
      }
    }
  }

  /** text IN OUT */
  static void text(String[] words) throws Exception {
    try (PrintStream out = new PrintStream(words[2])) {
      System.setOut(out);
      if (new FsShell(new Configuration()).run(new String[] {"-text", words[1]}) != 0) throw new IOException("cannot read " + words[1]);
    }
  }

  public static void main(String[] args) throws Exception {
    for (String line : Files.readAllLines(new File(args[0]).toPath())) {
      String[] words = line.split("\t");
      switch (words[0]) {
        case "write" -> write(words);
        case "text" -> text(words);
        default -> runJob(words);
      }
    }
  }
}
