import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.*;
import java.util.*;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.mapreduce.*;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.util.GenericOptionsParser;

/**
 * Counts words through its own split, input format, output format and committer, none derived from Hadoop's file
 * classes. OUTPUT gets counts-0 and counts-1, and an empty file for each step of the committer: job-setup,
 * task-commit-N, and job-commit or job-abort. With -D fail.on=WORD, the job fails as Throws does.
 * Arguments: [generic options] INPUT_FILE OUTPUT
 */
public class OwnFormats {
  /** A split that carries its lines, so that a map reads no file. */
  public static class Lines extends InputSplit implements Writable {
    private final List<String> lines = new ArrayList<>();

    @Override public long getLength() { return lines.size(); }
    @Override public String[] getLocations() { return new String[0]; }

    @Override
    public void write(DataOutput out) throws IOException {
      WritableUtils.writeStringArray(out, lines.toArray(new String[0]));
    }

    @Override
    public void readFields(DataInput in) throws IOException {
      Collections.addAll(lines, WritableUtils.readStringArray(in));
    }
  }

  /** Deals the input's lines to three splits in turn. */
  public static class Dealt extends InputFormat<NullWritable, Text> {
    @Override
    public List<InputSplit> getSplits(JobContext job) throws IOException {
      List<Lines> splits = List.of(new Lines(), new Lines(), new Lines());
      Path input = FileInputFormat.getInputPaths(job)[0];
      try (InputStream in = input.getFileSystem(job.getConfiguration()).open(input)) {
        List<String> lines = new String(in.readAllBytes(), UTF_8).lines().toList();
        for (int i = 0; i < lines.size(); i++) splits.get(i % splits.size()).lines.add(lines.get(i));
      }
      return new ArrayList<>(splits);
    }

    @Override
    public RecordReader<NullWritable, Text> createRecordReader(InputSplit unused, TaskAttemptContext unusedTask) {
      return new RecordReader<>() {
        private List<String> lines;
        private int read;

        @Override public void initialize(InputSplit split, TaskAttemptContext task) { lines = ((Lines) split).lines; }
        @Override public boolean nextKeyValue() { return ++read <= lines.size(); }
        @Override public NullWritable getCurrentKey() { return NullWritable.get(); }
        @Override public Text getCurrentValue() { return new Text(lines.get(read - 1)); }
        @Override public float getProgress() { return read / (lines.size() + 1f); }
        @Override public void close() {}
      };
    }
  }

  /** Writes "word=count" to a file of the attempt's own, which Marks renames. */
  public static class Pairs extends OutputFormat<Text, LongWritable> {
    @Override
    public void checkOutputSpecs(JobContext job) throws IOException {
      if (files(job).exists(output(job, "."))) throw new IOException(output(job, ".") + " exists already");
    }

    @Override
    public RecordWriter<Text, LongWritable> getRecordWriter(TaskAttemptContext task) throws IOException {
      return new RecordWriter<>() {
        private final Writer out = new OutputStreamWriter(files(task).create(pending(task)), UTF_8);

        @Override public void write(Text word, LongWritable n) throws IOException { out.write(word + "=" + n + "\n"); }
        @Override public void close(TaskAttemptContext unused) throws IOException { out.close(); }
      };
    }

    @Override public OutputCommitter getOutputCommitter(TaskAttemptContext task) { return new Marks(); }
  }

  /** Fails if a step comes before the step that it must follow, or if a step of the job comes twice. */
  public static class Marks extends OutputCommitter {
    @Override public void setupJob(JobContext job) throws IOException { mark(job, "job-setup"); }
    @Override public void setupTask(TaskAttemptContext task) throws IOException { require(task, "job-setup"); }
    @Override public void abortTask(TaskAttemptContext task) throws IOException { delete(task, pending(task)); }

    @Override
    public boolean needsTaskCommit(TaskAttemptContext task) throws IOException {
      return files(task).exists(pending(task));
    }

    @Override
    public void commitTask(TaskAttemptContext task) throws IOException {
      int partition = task.getTaskAttemptID().getTaskID().getId();
      Path counts = output(task, "counts-" + partition);
      delete(task, counts);
      if (!files(task).rename(pending(task), counts)) throw new IOException("cannot rename to " + counts);
      files(task).create(output(task, "task-commit-" + partition)).close();
    }

    @Override
    public void commitJob(JobContext job) throws IOException {
      for (int i = 0; i < job.getNumReduceTasks(); i++) require(job, "task-commit-" + i);
      delete(job, output(job, "pending"));
      mark(job, "job-commit");
    }

    @Override
    public void abortJob(JobContext job, JobStatus.State state) throws IOException {
      delete(job, output(job, "pending"));
      mark(job, "job-abort");
    }

    private static void mark(JobContext job, String name) throws IOException {
      files(job).create(output(job, name), false).close();
    }

    private static void require(JobContext job, String mark) throws IOException {
      if (!files(job).exists(output(job, mark))) throw new IOException(output(job, mark) + " is missing");
    }

    private static void delete(JobContext job, Path path) throws IOException { files(job).delete(path, true); }
  }

  static Path output(JobContext job, String name) { return new Path(FileOutputFormat.getOutputPath(job), name); }

  static Path pending(TaskAttemptContext task) { return output(task, "pending/" + task.getTaskAttemptID()); }

  static FileSystem files(JobContext job) throws IOException {
    return output(job, ".").getFileSystem(job.getConfiguration());
  }

  public static void main(String[] args) throws Exception {
    GenericOptionsParser options = new GenericOptionsParser(args);
    args = options.getRemainingArgs();
    Job job = Words.count(options.getConfiguration(), "own formats", args[0], args[1]);
    job.setInputFormatClass(Dealt.class);
    job.setMapperClass(Throws.Split.class);
    job.setOutputFormatClass(Pairs.class);
    job.setNumReduceTasks(2);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
