package tusk.mapreduce;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.List;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.ShuffleConsumerPlugin;
import tusk.mapreduce.sort.Merge;
import tusk.mapreduce.sort.Segment;
import org.apache.hadoop.mapreduce.TaskType;

/** A reducer's shuffle. The Go task process fetches the maps' segments, and this class merges them where they lie. */
public final class Shuffle<K, V> implements ShuffleConsumerPlugin<K, V> {
  private Context<K, V> context;
  private Merge merge;

  /** Is called by ReduceTask. */
  public Shuffle() {}

  @Override
  public void init(Context<K, V> context) {
    this.context = context;
  }

  @Override
  public RawKeyValueIterator run() throws IOException {
    List<Segment> segments = new ArrayList<>();
    for (String[] row : TaskMain.pipe.call("shuffle")) {
      segments.add(new FetchedSegment(row[0], Long.parseLong(row[1])));
    }
    context.getCopyPhase().complete();
    context.getMergedMapOutputsCounter().increment(segments.size());
    merge = Merge.open(context.getJobConf(), context.getReduceId(), segments, context.getReporter());
    return merge;
  }

  /** ReduceTask calls close after the reducer has run, and before it commits. */
  @Override
  public void close() {
    context.getSpilledRecordsCounter().increment(merge.records());
    try {
      merge.close();
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }
}
