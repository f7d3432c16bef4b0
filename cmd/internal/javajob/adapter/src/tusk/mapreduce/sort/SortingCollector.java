package tusk.mapreduce.sort;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.zip.CRC32;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.mapred.Counters;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.MapOutputCollector;
import org.apache.hadoop.mapred.MapOutputFile;
import org.apache.hadoop.mapred.MapTask;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.Task;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskCounter;

/**
 * SortingCollector takes the place of Hadoop's MapOutputBuffer. It sorts and combines a map's output, spills it when
 * the buffer is full, and merges the spills into file.out and file.out.index. It does not encrypt spills.
 */
public final class SortingCollector<K, V> implements MapOutputCollector<K, V> {
  /** Hadoop's limit, which is also what the addresses of RecordPages can reach. */
  private static final int MAX_BUFFER_MIB = 2047;

  private JobConf job;
  private MapTask task;
  private Task.TaskReporter reporter;
  private MapOutputFile names;
  private SegmentFiles files;
  private int partitions;
  private long limitBytes;
  private Counters.Counter outputRecords;
  private Counters.Counter outputBytes;
  private SerializedRecord<K, V> record;

  // The combiner is null if the job has none.
  private Task.CombinerRunner<K, V> combiner;
  private SerializedRecord<K, V> combined;

  /** The buffer is null after flush. */
  private SortBuffer buffer;
  /** Each spill has one segment for each partition. */
  private final List<FileSegment[]> spills = new ArrayList<>();
  /** A mapper may catch the exception of a failed spill. The failure is kept, since the spill's records are lost. */
  private Throwable spillFailure;

  @Override
  public void init(Context context) throws IOException, ClassNotFoundException {
    job = context.getJobConf();
    task = context.getMapTask();
    reporter = context.getReporter();
    names = task.getMapOutputFile();
    files = new SegmentFiles(job, task.getTaskID());
    partitions = job.getNumReduceTasks();
    int mib = job.getInt(MRJobConfig.IO_SORT_MB, MRJobConfig.DEFAULT_IO_SORT_MB);
    if (mib < 1 || mib > MAX_BUFFER_MIB) {
      throw new IOException(MRJobConfig.IO_SORT_MB + " is " + mib + "; set it from 1 to " + MAX_BUFFER_MIB);
    }
    limitBytes = (long) mib << 20;
    outputRecords = reporter.getCounter(TaskCounter.MAP_OUTPUT_RECORDS);
    outputBytes = reporter.getCounter(TaskCounter.MAP_OUTPUT_BYTES);
    record = new SerializedRecord<>(job, "map");
    combiner = Task.CombinerRunner.create(
        job, task.getTaskID(), reporter.getCounter(TaskCounter.COMBINE_INPUT_RECORDS), reporter, null);
    combined = new SerializedRecord<>(job, "combiner");
    buffer = newBuffer();
  }

  /** A job has a combiner because its keys repeat. */
  private SortBuffer newBuffer() {
    return new SortBuffer(job, limitBytes, combiner != null, reporter);
  }

  /** The method is synchronized because a mapper may emit from several threads. */
  @Override
  public synchronized void collect(K key, V value, int partition) throws IOException {
    reporter.progress();
    checkSpills();
    if (partition < 0 || partition >= partitions) {
      throw new IOException("Illegal partition for " + key + " (" + partition + ")");
    }
    record.set(key, value);
    buffer.add(record, partition);
    outputRecords.increment(1);
    outputBytes.increment(record.length);
    if (buffer.isFull()) {
      spill();
      buffer = newBuffer();
    }
  }

  @Override
  public synchronized void flush() throws IOException {
    checkSpills();
    if (buffer == null) {
      return;
    }
    if (!buffer.isEmpty() || spills.isEmpty()) {
      spill();
    }
    buffer = null;
    FileSegment[] output = spills.size() == 1 ? renameSpill() : mergeSpills();
    writeIndex(output);
    reporter.incrCounter(TaskCounter.MAP_OUTPUT_MATERIALIZED_BYTES, output[partitions - 1].end);
    task.getSortPhase().complete();
  }

  @Override
  public void close() {}

  private void checkSpills() throws IOException {
    if (spillFailure != null) {
      throw new IOException("Spill failed", spillFailure);
    }
  }

  private void spill() throws IOException {
    try (SegmentWriter writer =
        new SegmentWriter(files, names.getSpillFileForWrite(spills.size(), buffer.bytes()), reporter)) {
      buffer.sort();
      FileSegment[] segments = new FileSegment[partitions];
      for (int p = 0; p < partitions; p++) {
        segments[p] = write(buffer.read(p), buffer.hasRecords(p), writer);
      }
      spills.add(segments);
    } catch (IOException | RuntimeException | Error e) {
      spillFailure = e;
      throw e;
    }
  }

  /** Writes one segment, through the job's combiner if there is one and combine is set. */
  private FileSegment write(RawKeyValueIterator records, boolean combine, SegmentWriter writer) throws IOException {
    if (combiner == null || !combine) {
      writer.appendAll(records);
      return writer.endSegment();
    }
    Counters.Counter combinedRecords = reporter.getCounter(TaskCounter.COMBINE_OUTPUT_RECORDS);
    try {
      combiner.combine(records, (key, value) -> {
        combined.set(key, value);
        writer.append(combined);
        combinedRecords.increment(1);
      });
    } catch (InterruptedException | ClassNotFoundException e) {
      throw new IOException("the combiner failed", e);
    }
    return writer.endSegment();
  }

  private FileSegment[] renameSpill() throws IOException {
    FileSegment[] segments = spills.get(0);
    files.rename(segments[0].file, names.getOutputFileForWriteInVolume(segments[0].file));
    return segments;
  }

  private FileSegment[] mergeSpills() throws IOException {
    boolean combine = spills.size() >= job.getInt(MRJobConfig.MAP_COMBINE_MIN_SPILLS, 3);
    long bytes = 0;
    for (FileSegment[] spill : spills) {
      bytes += spill[partitions - 1].end;
    }
    FileSegment[] output = new FileSegment[partitions];
    try (SegmentWriter writer = new SegmentWriter(files, names.getOutputFileForWrite(bytes), reporter)) {
      for (int p = 0; p < partitions; p++) {
        List<Segment> segments = new ArrayList<>();
        for (FileSegment[] spill : spills) {
          segments.add(spill[p]);
        }
        try (Merge merge = Merge.open(job, files, segments, reporter)) {
          output[p] = write(merge, combine && !merge.isEmpty(), writer);
        }
        task.getSortPhase().set((p + 1f) / partitions);
      }
    }
    for (FileSegment[] spill : spills) {
      files.delete(spill[0].file);
    }
    return output;
  }

  /** The index has three int64 for each partition, and then the CRC-32 of those as another int64. */
  private void writeIndex(FileSegment[] segments) throws IOException {
    ByteBuffer index = ByteBuffer.allocate(partitions * MapTask.MAP_OUTPUT_INDEX_RECORD_LENGTH);
    for (FileSegment segment : segments) {
      index.putLong(segment.offset).putLong(segment.rawLength).putLong(segment.length());
    }
    CRC32 checksum = new CRC32();
    checksum.update(index.array());
    try (FSDataOutputStream out = files.create(names.getOutputIndexFileForWriteInVolume(segments[0].file))) {
      out.write(index.array());
      out.writeLong(checksum.getValue());
    }
  }
}
