package tusk.mapreduce;

import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.hadoop.mapreduce.Counter;
import org.apache.hadoop.mapreduce.Counters;
import org.apache.hadoop.mapreduce.FileSystemCounter;
import org.apache.hadoop.mapreduce.JobCounter;
import org.apache.hadoop.mapreduce.TaskCounter;
import org.apache.hadoop.mapreduce.counters.AbstractCounters;
import org.apache.hadoop.mapreduce.counters.CounterGroupBase;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormatCounter;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormatCounter;

/**
 * Converts between Hadoop's counters and rows of group, name and value. Tusk knows a built-in counter by the names that
 * Hadoop displays, such as "Map input records", and a driver asks for it by its enum. A job's own counters keep their
 * names.
 */
final class CounterNames {
  private static final String FILE_SYSTEM = FileSystemCounter.class.getName();
  private static final Enum<?>[][] FRAMEWORK = {
    TaskCounter.values(), JobCounter.values(), FileInputFormatCounter.values(), FileOutputFormatCounter.values(),
  };

  private CounterNames() {}

  static <C extends Counter, G extends CounterGroupBase<C>> List<String[]> toRows(AbstractCounters<C, G> counters) {
    List<String[]> rows = new ArrayList<>();
    for (G group : counters) {
      boolean builtIn = isBuiltIn(group.getName());
      for (C counter : group) {
        if (!builtIn) {
          rows.add(Pipe.row(group.getName(), counter.getName(), counter.getValue()));
        } else if (!counter.getName().endsWith("_MAX")) { // Tusk adds counters up, so a peak would be wrong
          rows.add(Pipe.row(group.getDisplayName(), counter.getDisplayName(), counter.getValue()));
        }
      }
    }
    return rows;
  }

  private static boolean isBuiltIn(String group) {
    for (Enum<?>[] keys : FRAMEWORK) {
      if (keys[0].getDeclaringClass().getName().equals(group)) {
        return true;
      }
    }
    return group.equals(FILE_SYSTEM);
  }

  static Counters fromRows(List<String[]> rows) {
    Counters all = new Counters();
    Map<String, Enum<?>> byDisplayName = new HashMap<>();
    for (Enum<?>[] keys : FRAMEWORK) {
      String group = all.getGroup(keys[0].getDeclaringClass().getName()).getDisplayName();
      for (Enum<?> key : keys) {
        byDisplayName.put(group + "\n" + all.findCounter(key).getDisplayName(), key);
      }
    }
    String fileSystemGroup = all.getGroup(FILE_SYSTEM).getDisplayName();

    Counters counters = new Counters();
    for (String[] row : rows) {
      Enum<?> key = byDisplayName.get(row[0] + "\n" + row[1]);
      Counter counter = key != null ? counters.findCounter(key) : null;
      if (row[0].equals(fileSystemGroup)) {
        counter = findFileSystemCounter(counters, all, row[1]);
      }
      (counter != null ? counter : counters.findCounter(row[0], row[1])).increment(Long.parseLong(row[2]));
    }
    return counters;
  }

  /** Finds the counter with a name such as "HDFS: Number of bytes read", or returns null. */
  private static Counter findFileSystemCounter(Counters counters, Counters all, String displayName) {
    String scheme = displayName.split(":", 2)[0].toLowerCase(Locale.ROOT);
    for (FileSystemCounter key : FileSystemCounter.values()) {
      if (all.findCounter(scheme, key).getDisplayName().equals(displayName)) {
        return counters.findCounter(scheme, key);
      }
    }
    return null;
  }
}
