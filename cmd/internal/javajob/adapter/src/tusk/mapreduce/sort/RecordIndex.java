package tusk.mapreduce.sort;

import static tusk.mapreduce.sort.RecordPages.ADDRESS_BITS;
import static tusk.mapreduce.sort.RecordPages.KEY_LENGTH;
import static tusk.mapreduce.sort.RecordPages.keyStart;

import java.util.Arrays;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRJobConfig;
import org.apache.hadoop.util.IndexedSortable;
import org.apache.hadoop.util.IndexedSorter;
import org.apache.hadoop.util.Progressable;
import org.apache.hadoop.util.QuickSort;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * RecordIndex lists the records in a RecordPages, and sorts the list by partition and key.
 *
 * <p>An entry is one long: a 33-bit rank above the record's address. The sort is a most-significant-digit sort. It
 * sorts the entries as numbers with the partition as the rank, then each run of equal ranks with the keys' first
 * prefix as the rank, and so on. Most comparisons therefore read no key.
 */
final class RecordIndex implements IndexedSortable {
  /** The most memory that the index takes for a record: the array is at least half full. */
  static final int BYTES_PER_RECORD = 2 * Long.BYTES;

  /**
   * Up to this many records are sorted by Hadoop's sorter, from the order in which Hadoop would present them.
   * Without a combiner, equal keys then come out as from Hadoop, so a small trial of a job that depends on their order
   * gives the same output.
   */
  private static final int FEW_RECORDS = 10_000;

  /** Keys that agree in this many bytes are left to the comparator, which bounds the depth of the recursion. */
  private static final int MAX_DEPTH = 128;

  private final RecordPages records;
  private final RawComparator<?> comparator;
  private final KeyFormat format;
  private final IndexedSorter sorter;
  private final Progressable progress;
  private final int[] partitionSizes;
  private long[] entries = new long[1024];
  private int size;

  RecordIndex(JobConf job, RecordPages records, Progressable progress) {
    this.records = records;
    this.progress = progress;
    comparator = job.getOutputKeyComparator();
    format = KeyFormat.of(job.getMapOutputKeyClass(), comparator);
    sorter = ReflectionUtils.newInstance(
        job.getClass(MRJobConfig.MAP_SORT_CLASS, QuickSort.class, IndexedSorter.class), job);
    partitionSizes = new int[job.getNumReduceTasks()];
  }

  void add(int address, int partition) {
    if (size == entries.length) {
      entries = Arrays.copyOf(entries, 2 * size);
    }
    entries[size++] = entry(partition, address);
    partitionSizes[partition]++;
  }

  int size() {
    return size;
  }

  int size(int partition) {
    return partitionSizes[partition];
  }

  int address(int i) {
    return (int) entries[i] & Integer.MAX_VALUE;
  }

  void sort() {
    if (size > FEW_RECORDS && format != KeyFormat.OPAQUE) {
      RadixSort.sort(entries, 0, size, ADDRESS_BITS);
      int from = 0;
      for (int count : partitionSizes) {
        sortByPrefix(from, from + count, 0);
        from += count;
      }
    } else if (size > 1) {
      for (int i = 0; i < size / 2; i++) {
        swap(i, size - 1 - i);
      }
      sorter.sort(this, 0, size, progress);
    }
  }

  /** Sorts entries of one partition whose keys agree in their first depth bytes. */
  private void sortByPrefix(int from, int to, int depth) {
    if (depth == MAX_DEPTH) {
      sorter.sort(this, from, to, progress);
      return;
    }
    for (int i = from; i < to; i++) {
      int address = address(i);
      int length = records.get(address, KEY_LENGTH);
      entries[i] = entry(format.prefix(records.page(address), keyStart(address), length, depth), address);
    }
    RadixSort.sort(entries, from, to, ADDRESS_BITS);
    if (to - from > FEW_RECORDS) {
      progress.progress();
    }
    for (int start = from, end; start < to; start = end) {
      long prefix = rank(start);
      end = start + 1;
      while (end < to && rank(end) == prefix) {
        end++;
      }
      if (end - start > 1 && !format.endsKey(prefix)) {
        sortByPrefix(start, end, depth + KeyFormat.PREFIX_BYTES);
      }
    }
  }

  private static long entry(long rank, int address) {
    return rank << ADDRESS_BITS | address;
  }

  private long rank(int i) {
    return entries[i] >>> ADDRESS_BITS;
  }

  @Override
  public int compare(int i, int j) {
    if (rank(i) != rank(j)) {
      return Long.compare(rank(i), rank(j));
    }
    int a = address(i);
    int b = address(j);
    return comparator.compare(records.page(a), keyStart(a), records.get(a, KEY_LENGTH),
        records.page(b), keyStart(b), records.get(b, KEY_LENGTH));
  }

  @Override
  public void swap(int i, int j) {
    long entry = entries[i];
    entries[i] = entries[j];
    entries[j] = entry;
  }
}
