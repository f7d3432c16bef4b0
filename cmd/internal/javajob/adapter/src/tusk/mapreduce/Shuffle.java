package tusk.mapreduce;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapred.Merger;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.mapreduce.TaskType;

/** A reducer's shuffle. The Go task process fetches the maps' segments, and this class merges them where they lie. */
public final class Shuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
  /** The fewest segments that are merged at once. Hadoop's default of 10 would cost most jobs a pass over the disk. */
  private static final int MIN_MERGE_FACTOR = 128;

  private Context<K, V> context;

  /** Is called by ReduceTask. */
  public Shuffle() {}

  @Override
  public void init(Context<K, V> context) {
    this.context = context;
  }

  @Override
  @SuppressWarnings("unchecked") // JobConf does not know the types of the job's keys and values
  public RawKeyValueIterator run() throws IOException {
    List<String[]> fetched = TaskMain.pipe.call("shuffle");
    context.getCopyPhase().complete();
    JobConf job = context.getJobConf();
    FileSystem files = new RawLocalFileSystem() {
      @Override
      public FSDataInputStream open(Path index, int bufferSize) throws IOException {
        return new FSDataInputStream(new SegmentStream(fetched.get(Integer.parseInt(index.getName()))));
      }
    };
    files.setConf(job);
    List<Merger.Segment<K, V>> segments = new ArrayList<>();
    for (String[] row : fetched) {
      try (SegmentStream in = new SegmentStream(row)) {
        Path index = new Path(Integer.toString(segments.size()));
        segments.add(new Merger.Segment<>(job, files, index, 0, in.length(), context.getCodec(), true));
      }
    }
    context.getMergedMapOutputsCounter().increment(segments.size());
    return Merger.merge(job, FileSystem.getLocal(job).getRaw(),
        (Class<K>) job.getMapOutputKeyClass(), (Class<V>) job.getMapOutputValueClass(), context.getCodec(), segments,
        Math.max(job.getInt(MRJobConfig.IO_SORT_FACTOR, 0), MIN_MERGE_FACTOR), new Path("merge"),
        (RawComparator<K>) job.getOutputKeyComparator(), context.getReporter(), false,
        context.getSpilledRecordsCounter(), null, null, TaskType.REDUCE);
  }

  @Override
  public void close() {
    // ReduceTask closes the iterator, and with it the segments.
  }
}
