package tusk.mapreduce.sort;

import java.io.Closeable;
import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.io.WritableComparator;
import org.apache.hadoop.io.WritableUtils;
import org.apache.hadoop.mapred.IFile;

/**
 * SegmentReader reads the records of a segment. Callers alternate nextKey and readValue, and either call can move the
 * record in the buffer. A value is read apart from its key, so that a merge holds one large value, and not one for
 * each segment.
 */
final class SegmentReader implements Closeable {
  byte[] buffer = new byte[SegmentFiles.BUFFER_BYTES];
  int keyStart;
  int keyLength;
  int valueLength;

  private final Segment segment;
  private final InputStream in;
  private int position;
  private int limit;

  /** The stream holds the segment's raw bytes, and verifies the checksum when it is closed. */
  SegmentReader(Segment segment, InputStream in) {
    this.segment = segment;
    this.in = in;
  }

  /** Moves to the next record. At the end of the segment, nextKey closes the reader and returns false. */
  boolean nextKey() throws IOException {
    keyLength = readVInt();
    valueLength = readVInt();
    if (keyLength == IFile.EOF_MARKER && valueLength == IFile.EOF_MARKER) {
      close();
      return false;
    }
    if (keyLength < 0 || valueLength < 0 || keyLength + valueLength < 0) {
      throw new IOException(segment + " is corrupt: a record has a negative length");
    }
    require(keyLength);
    keyStart = position;
    return true;
  }

  /** Reads the value to the place behind the key. */
  void readValue() throws IOException {
    require(keyLength + valueLength);
    keyStart = position;
    position += keyLength + valueLength;
  }

  @Override
  public void close() throws IOException {
    in.close();
  }

  private int readVInt() throws IOException {
    require(1);
    byte first = buffer[position];
    if (first >= IFile.EOF_MARKER) {
      position++;
      return first;
    }
    int size = WritableUtils.decodeVIntSize(first);
    require(size);
    position += size;
    return WritableComparator.readVInt(buffer, position - size);
  }

  /** Makes count bytes available from position on. */
  private void require(int count) throws IOException {
    if (limit - position < count) {
      fill(count);
    }
  }

  /** A record that is larger than the buffer gets a buffer of its own size, until the next fill. */
  private void fill(int count) throws IOException {
    byte[] old = buffer;
    int capacity = Math.max(count, SegmentFiles.BUFFER_BYTES);
    if (buffer.length != capacity) {
      buffer = new byte[capacity];
    }
    limit -= position;
    System.arraycopy(old, position, buffer, 0, limit);
    position = 0;
    while (limit < count) {
      int read;
      try {
        read = in.read(buffer, limit, Math.min(capacity - limit, SegmentFiles.BUFFER_BYTES));
      } catch (IOException e) {
        throw new IOException("read " + segment + ": " + e.getMessage(), e);
      }
      if (read < 0) {
        throw new IOException(segment + " is corrupt: it ends inside a record");
      }
      limit += read;
    }
  }
}
