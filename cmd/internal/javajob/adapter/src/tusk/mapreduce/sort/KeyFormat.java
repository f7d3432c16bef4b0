package tusk.mapreduce.sort;

import org.apache.hadoop.io.BytesWritable;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.LongWritable;
import org.apache.hadoop.io.RawComparator;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.io.WritableUtils;

/** KeyFormat says how to order serialized keys by their bytes, without a call to the job's comparator. */
enum KeyFormat {
  /** A vint, and then bytes in unsigned order. */
  TEXT,
  /** A four-byte length, and then bytes in unsigned order. */
  BYTES,
  /** A signed big-endian integer. */
  INTEGER,
  /** Only the comparator knows the order. */
  OPAQUE;

  /** The number of a key's bytes that one prefix stands for. */
  static final int PREFIX_BYTES = 4;

  /** A prefix is a number in base 257, so that the end of a key, the digit 0, sorts before a zero byte. */
  private static final int BASE = 257;

  /** Returns the format of a job's keys. The classes must match exactly, since a subclass can change the order. */
  static KeyFormat of(Class<?> key, RawComparator<?> comparator) {
    Class<?> order = comparator.getClass();
    if (key == Text.class && order == Text.Comparator.class) {
      return TEXT;
    }
    if (key == BytesWritable.class && order == BytesWritable.Comparator.class) {
      return BYTES;
    }
    if (key == IntWritable.class && order == IntWritable.Comparator.class
        || key == LongWritable.class && order == LongWritable.Comparator.class) {
      return INTEGER;
    }
    return OPAQUE;
  }

  /**
   * Returns a 33-bit number for the bytes of a key that follow its first depth bytes. Of two keys that agree in those
   * first bytes, the key with the smaller prefix sorts first. Equal prefixes decide nothing, unless endsKey holds.
   */
  long prefix(byte[] data, int start, int length, int depth) {
    if (this == OPAQUE) {
      return 0;
    }
    int from = start + depth + (this == TEXT ? WritableUtils.decodeVIntSize(data[start]) : this == BYTES ? 4 : 0);
    int signBit = this == INTEGER && depth == 0 ? 0x80 : 0;
    int available = start + length - from;
    long prefix = 0;
    for (int i = 0; i < PREFIX_BYTES; i++) {
      prefix = prefix * BASE + (i < available ? ((data[from + i] & 0xff) ^ signBit) + 1 : 0);
      signBit = 0;
    }
    return prefix;
  }

  /** Reports whether a key ends inside its prefix. Keys that agree up to and in such a prefix are equal. */
  boolean endsKey(long prefix) {
    return this != OPAQUE && prefix % BASE == 0;
  }
}
