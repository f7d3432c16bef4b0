import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.*;
import java.lang.reflect.Method;
import java.nio.file.Files;
import java.util.*;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.*;
import org.apache.hadoop.io.compress.*;
import org.apache.hadoop.mapred.*;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.util.Progress;
import org.apache.hadoop.util.ReflectionUtils;
import tusk.mapreduce.sort.Merge;
import tusk.mapreduce.sort.Segment;
import tusk.mapreduce.sort.SortingCollector;

/**
 * Gives the same random records to Tusk's map output collector and to Hadoop's, and compares the files and the
 * counters. Hadoop's reader reads both outputs, and Tusk's merge reads Hadoop's. The arguments are a scratch directory
 * and a seed. A difference ends the program with an exception that names the case.
 */
public class SortCheck {
  static final int PARTITIONS = 4; // partition 2 stays empty
  static final TaskAttemptID ATTEMPT = TaskAttemptID.forName("attempt_1_0001_m_000000_0");
  static final JobConf DEFAULTS = new JobConf();

  enum Combiner { NONE, OLD_API, NEW_API }

  /** A kind of key. The comparator is null for the key's own, and the grouping is null for the comparator. */
  record Keys(Function<Random, Writable> next, Class<?> comparator, Class<?> grouping) {}

  record Case(String keys, int records, int bufferMiB, Combiner combiner, Class<?> codec, boolean hugeRecords) {}

  record Row(String key, String value) {}

  /** What a collector left. */
  record Output(JobConf job, Path file, SpillRecord index, Function<TaskCounter, Long> counter) {}

  static final Map<String, Keys> KEYS = new TreeMap<>(Map.of(
      "text", new Keys(r -> new Text(bytes(r)), null, null),
      "bytes", new Keys(r -> new BytesWritable(bytes(r)), null, null),
      "int", new Keys(r -> new IntWritable(r.nextInt() >> r.nextInt(32)), null, null),
      "long", new Keys(r -> new LongWritable(r.nextLong() >> r.nextInt(64)), null, null),
      "double", new Keys(r -> new DoubleWritable(r.nextInt(9000) / 7.0 - 500), null, null),
      "null", new Keys(r -> NullWritable.get(), null, null),
      "decreasing", new Keys(r -> new LongWritable(r.nextInt(9000)), LongWritable.DecreasingComparator.class, null),
      "grouped", new Keys(r -> new IntWritable(r.nextInt(90_000)), null, ByTens.class)));

  static File scratch;

  public static void main(String[] args) throws Exception {
    scratch = new File(args[0]);
    Random random = new Random(Long.parseLong(args[1]));
    DEFAULTS.size(); // parses the defaults once, and not in each copy
    List<Case> cases = new ArrayList<>();
    for (String keys : KEYS.keySet()) {
      cases.add(new Case(keys, 25_000, 8, Combiner.NONE, null, false));
      cases.add(new Case(keys, 30_000, 1, Combiner.values()[1 + cases.size() / 2 % 2], null, false));
    }
    for (Combiner combiner : Combiner.values()) {
      cases.add(new Case("text", 0, 1, combiner, null, false));
      cases.add(new Case("text", 3000, 1, combiner, null, true));
      cases.add(new Case("grouped", 40_000, 8, combiner, null, false));
    }
    cases.add(new Case("bytes", 90_000, 1, Combiner.NONE, null, false));
    cases.add(new Case("text", 2000, 8, Combiner.NONE, null, false));
    cases.add(new Case("text", 0, 1, Combiner.NONE, DefaultCodec.class, false));
    cases.add(new Case("long", 30_000, 1, Combiner.NEW_API, GzipCodec.class, false));
    cases.add(new Case("text", 3000, 1, Combiner.NONE, SnappyCodec.class, true));
    for (Case c : cases) {
      try {
        check(c, random.nextLong());
      } catch (Exception | AssertionError e) {
        throw new AssertionError(c.toString(), e);
      }
    }
    checkCorruptionIsFound();
    checkFailedSpillFailsTheMap();
    checkOnlyDefaultsAreReplaced();
    System.out.println("ok");
  }

  /** Keys share prefixes of many lengths, and hold the bytes that a sort is likely to confuse. */
  static byte[] bytes(Random r) {
    int shared = new int[] {0, 0, 0, 3, 126, 300}[r.nextInt(6)];
    byte[] key = new byte[shared + r.nextInt(10)];
    for (int i = shared; i < key.length; i++) {
      key[i] = new byte[] {0, 1, 127, -128, -1}[r.nextInt(5)];
    }
    return key;
  }

  static void check(Case c, long seed) throws Exception {
    Output want = collect(new MapTask.MapOutputBuffer<>(), c, seed);
    Output got = collect(new SortingCollector<>(), c, seed);
    List<Row> all = new ArrayList<>();
    for (int p = 0; p < PARTITIONS; p++) {
      List<Row> wanted = read(want, p);
      List<Row> rows = read(got, p);
      all.addAll(wanted);
      if (c.combiner == Combiner.NONE && c.records < 10_000 && !c.hugeRecords) {
        same("the order of a small output", wanted, rows);
      } else if (c.combiner == Combiner.NONE) {
        same("keys", keys(wanted), keys(rows));
        same("records", count(wanted), count(rows));
      } else if (c.bufferMiB > 1) { // one spill, so the combiner runs once
        same("combined records", wanted, rows);
      } else {
        same("sums", sums(c, wanted), sums(c, rows));
      }
    }
    List<TaskCounter> counters = new ArrayList<>(List.of(TaskCounter.MAP_OUTPUT_RECORDS));
    if (!c.hugeRecords) { // Hadoop counts a huge record by its stored size
      counters.add(TaskCounter.MAP_OUTPUT_BYTES);
    }
    if (c.bufferMiB > 1) {
      counters.addAll(List.of(TaskCounter.SPILLED_RECORDS, TaskCounter.COMBINE_INPUT_RECORDS,
          TaskCounter.COMBINE_OUTPUT_RECORDS, TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES));
    }
    for (TaskCounter counter : counters) {
      same(counter.name(), want.counter.apply(counter), got.counter.apply(counter));
    }
    if (c.records * 16L > c.bufferMiB << 20 || c.hugeRecords) {
      same("a full buffer spills", true, got.counter.apply(TaskCounter.SPILLED_RECORDS) > all.size());
    }

    List<Row> merged = merge(want);
    same("merged records", count(all), count(merged));
    same("files that remain", List.of("file.out", "file.out.index"), files(got));
    same("files that remain after the merge", List.of("file.out", "file.out.index"), files(want));
  }

  static JobConf configure(Case c) throws IOException {
    Keys keys = KEYS.get(c.keys);
    JobConf job = new JobConf(DEFAULTS);
    job.set("mapreduce.cluster.local.dir", Files.createTempDirectory(scratch.toPath(), "map").toString());
    job.setInt("mapreduce.task.io.sort.mb", c.bufferMiB);
    job.setInt("mapreduce.task.io.sort.factor", 3);
    job.setNumReduceTasks(PARTITIONS);
    job.setMapOutputKeyClass(keys.next.apply(new Random(0)).getClass());
    job.setMapOutputValueClass(Text.class);
    setClass(job, "mapreduce.job.output.key.comparator.class", keys.comparator);
    setClass(job, "mapreduce.job.combiner.group.comparator.class", keys.grouping);
    setClass(job, "mapred.combiner.class", c.combiner == Combiner.OLD_API ? OldSum.class : null);
    setClass(job, "mapreduce.job.combine.class", c.combiner == Combiner.NEW_API ? NewSum.class : null);
    setClass(job, "mapreduce.map.output.compress.codec", c.codec);
    job.setCompressMapOutput(c.codec != null);
    return job;
  }

  static void setClass(Configuration job, String key, Class<?> value) {
    if (value != null) {
      job.set(key, value.getName());
    }
  }

  static MapOutputCollector.Context context(JobConf job) {
    class StandInTask extends MapTask {
      final Progress sortPhase = new Progress();
      final TaskReporter reporter = new TaskReporter(new Progress(), null);

      StandInTask() {
        super("job.xml", ATTEMPT, 0, null, 1);
      }

      @Override
      public Progress getSortPhase() {
        return sortPhase;
      }
    }
    StandInTask task = new StandInTask();
    task.setConf(job);
    return new MapOutputCollector.Context(task, job, task.reporter);
  }

  /** A value is a number, often 1, with padding. The partition does not follow from the key. */
  static Output collect(MapOutputCollector<Writable, Text> collector, Case c, long seed) throws Exception {
    JobConf job = configure(c);
    MapOutputCollector.Context context = context(job);
    collector.init(context);
    Random r = new Random(seed);
    for (int i = 0; i < c.records; i++) {
      Writable key = KEYS.get(c.keys).next.apply(r);
      int padding = r.nextInt(8) == 0 ? r.nextInt(300) : 0;
      if (c.hugeRecords && i % 500 == 250) {
        padding = i % 1000 == 250 ? 1_200_000 : 70_000;
        key = i == 750 ? new Text("k".repeat(1_100_000)) : key;
      }
      Text value = new Text((r.nextBoolean() ? 1 : r.nextInt(1000)) + " ".repeat(padding));
      collector.collect(key, value, new int[] {0, 1, 1, 3}[r.nextInt(4)]);
    }
    collector.flush();
    collector.close();
    MapOutputFile names = context.getMapTask().getMapOutputFile();
    return new Output(job, names.getOutputFile(), new SpillRecord(names.getOutputIndexFile(), job),
        counter -> context.getReporter().getCounter(counter).getValue());
  }

  /** Reads a partition with Hadoop's reader, and checks its entry in the index. */
  static List<Row> read(Output output, int partition) throws IOException {
    IndexRecord entry = output.index.getIndex(partition);
    FSDataInputStream in = FileSystem.getLocal(output.job).getRaw().open(output.file);
    in.seek(entry.startOffset);
    CompressionCodec codec = output.job.getCompressMapOutput()
        ? ReflectionUtils.newInstance(output.job.getMapOutputCompressorClass(null), output.job)
        : null;
    IFile.Reader<Writable, Text> reader = new IFile.Reader<>(output.job, in, entry.partLength, codec, null);
    Rows rows = new Rows(output.job);
    for (DataInputBuffer key = new DataInputBuffer(), value = new DataInputBuffer(); reader.nextRawKey(key); ) {
      reader.nextRawValue(value);
      rows.add(key, value);
    }
    same("raw length", entry.rawLength, reader.bytesRead);
    reader.close();
    return rows.list;
  }

  /** Merges the partitions of one output, as a reducer merges the outputs of several maps. */
  static List<Row> merge(Output output) throws IOException {
    record Stored(String path, long offset, long length) implements Segment {
      @Override
      public InputStream open() throws IOException {
        FileInputStream in = new FileInputStream(path);
        in.getChannel().position(offset);
        return in;
      }
    }
    List<Segment> segments = new ArrayList<>();
    for (int p = 0; p < PARTITIONS; p++) {
      IndexRecord entry = output.index.getIndex(p);
      segments.add(new Stored(output.file.toUri().getPath(), entry.startOffset, entry.partLength));
    }
    Rows rows = new Rows(output.job);
    try (Merge merge = Merge.open(output.job, ATTEMPT, segments, Reporter.NULL)) {
      while (merge.next()) {
        rows.add(merge.getKey(), merge.getValue());
      }
      same("progress at the end", 1f, merge.getProgress().getProgress());
    }
    return rows.list;
  }

  /** Gathers records, and checks that the job's comparator finds them sorted. */
  static class Rows {
    final List<Row> list = new ArrayList<>();
    final RawComparator<?> comparator;
    byte[] last;

    Rows(JobConf job) {
      comparator = job.getOutputKeyComparator();
    }

    void add(DataInputBuffer key, DataInputBuffer value) throws IOException {
      byte[] k = Arrays.copyOfRange(key.getData(), key.getPosition(), key.getLength());
      if (last != null && comparator.compare(last, 0, last.length, k, 0, k.length) > 0) {
        throw new AssertionError("record " + list.size() + " is out of order");
      }
      last = k;
      list.add(new Row(new String(k, ISO_8859_1), Text.readString(value)));
      same("bytes behind the value", 0, value.available());
    }
  }

  static void checkCorruptionIsFound() throws Exception {
    Output output = collect(new SortingCollector<>(), new Case("int", 100, 1, Combiner.NONE, null, false), 0);
    try (RandomAccessFile file = new RandomAccessFile(output.file.toUri().getPath(), "rw")) {
      file.seek(5);
      int old = file.read();
      file.seek(5);
      file.write(old ^ 1);
    }
    fails("Checksum Error", () -> merge(output));
  }

  /** A mapper that catches the exception of a spill must not succeed without the spill's records. */
  static void checkFailedSpillFailsTheMap() throws Exception {
    JobConf job = configure(new Case("int", 0, 1, Combiner.NEW_API, null, false));
    SortingCollector<Writable, Text> collector = new SortingCollector<>();
    collector.init(context(job));
    fails("Type mismatch in key from map", () -> collector.collect(new Text(), new Text(), 0));
    fails("Illegal partition", () -> collector.collect(new IntWritable(), new Text(), PARTITIONS));
    fails("no number", () -> collector.collect(new IntWritable(), new Text("no number" + " ".repeat(1 << 20)), 0));
    fails("Spill failed", collector::flush);
  }

  /** A task tells Hadoop's defaults from the user's settings by job.xml alone, even where the values are equal. */
  static void checkOnlyDefaultsAreReplaced() throws Exception {
    JobConf submitted = new JobConf(DEFAULTS);
    submitted.setInt("mapreduce.task.io.sort.factor", 10);
    ByteArrayOutputStream xml = new ByteArrayOutputStream();
    submitted.writeXml(xml);
    JobConf job = new JobConf(false);
    job.addResource(new ByteArrayInputStream(xml.toByteArray()));
    Method apply = Class.forName("tusk.mapreduce.TaskDefaults").getDeclaredMethod("apply", JobConf.class);
    apply.setAccessible(true);
    apply.invoke(null, job);
    same("collector", SortingCollector.class.getName(), job.get("mapreduce.job.map.output.collector.class"));
    same("the user's merge factor", "10", job.get("mapreduce.task.io.sort.factor"));
  }

  static void fails(String message, AutoCloseable action) {
    try {
      action.close();
    } catch (Exception e) {
      same("whether \"" + e + "\" says " + message, true, e.toString().contains(message));
      return;
    }
    throw new AssertionError("no exception says " + message);
  }

  static List<String> files(Output output) throws IOException {
    try (Stream<java.nio.file.Path> all = Files.walk(new File(output.job.getLocalDirs()[0]).toPath())) {
      return all.filter(Files::isRegularFile).map(file -> file.getFileName().toString()).sorted().toList();
    }
  }

  static List<String> keys(List<Row> rows) {
    return rows.stream().map(Row::key).toList();
  }

  static Map<Row, Integer> count(List<Row> rows) {
    Map<Row, Integer> counts = new HashMap<>();
    rows.forEach(row -> counts.merge(row, 1, Integer::sum));
    return counts;
  }

  /** Returns what a reducer would give, which does not depend on how often the combiner ran. */
  static Map<String, Long> sums(Case c, List<Row> rows) {
    Map<String, Long> sums = new HashMap<>();
    for (Row row : rows) {
      byte[] key = row.key.getBytes(ISO_8859_1);
      String group = KEYS.get(c.keys).grouping == null ? row.key : "" + WritableComparator.readInt(key, 0) / 10;
      sums.merge(group, Long.parseLong(row.value.trim()), Long::sum);
    }
    return sums;
  }

  static void same(String what, Object want, Object got) {
    if (!want.equals(got)) {
      throw new AssertionError(String.format("%s: want %.300s, got %.300s", what, want, got));
    }
  }

  static Text sum(Iterator<Text> values) {
    long sum = 0;
    while (values.hasNext()) {
      sum += Long.parseLong(values.next().toString().trim());
    }
    return new Text(Long.toString(sum));
  }

  static class OldSum extends MapReduceBase implements Reducer<Writable, Text, Writable, Text> {
    @Override
    public void reduce(Writable key, Iterator<Text> values, OutputCollector<Writable, Text> out, Reporter reporter)
        throws IOException {
      out.collect(key, sum(values));
    }
  }

  static class NewSum extends org.apache.hadoop.mapreduce.Reducer<Writable, Text, Writable, Text> {
    @Override
    protected void reduce(Writable key, Iterable<Text> values, Context context)
        throws IOException, InterruptedException {
      context.write(key, sum(values.iterator()));
    }
  }

  static class ByTens extends WritableComparator {
    ByTens() {
      super(IntWritable.class, true);
    }

    @Override
    @SuppressWarnings("rawtypes")
    public int compare(WritableComparable a, WritableComparable b) {
      return Integer.compare(((IntWritable) a).get() / 10, ((IntWritable) b).get() / 10);
    }
  }
}
