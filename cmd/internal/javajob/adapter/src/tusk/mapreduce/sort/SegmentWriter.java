package tusk.mapreduce.sort;

import java.io.Closeable;
import java.io.IOException;
import java.io.OutputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.DataInputBuffer;
import org.apache.hadoop.mapred.IFile;
import org.apache.hadoop.mapred.RawKeyValueIterator;
import org.apache.hadoop.mapred.Reporter;
import org.apache.hadoop.mapreduce.TaskCounter;

/** SegmentWriter writes a file of segments. It reports progress, and counts the records as spilled. */
final class SegmentWriter implements Closeable {
  private static final int MAX_HEADER_BYTES = 10;

  private final SegmentFiles files;
  private final Path path;
  private final Reporter reporter;
  private final FSDataOutputStream file;
  private final byte[] buffer = new byte[SegmentFiles.BUFFER_BYTES];
  private int buffered;

  // The segment that is being written. Its stream is opened by the first write.
  private OutputStream out;
  private long offset;
  private long rawLength;
  private long records;

  SegmentWriter(SegmentFiles files, Path path, Reporter reporter) throws IOException {
    this.files = files;
    this.path = path;
    this.reporter = reporter;
    file = files.create(path);
  }

  void append(SerializedRecord<?, ?> record) throws IOException {
    putHeader(record.keyLength, record.length - record.keyLength);
    put(record.data, 0, record.length);
    records++;
  }

  void appendAll(RawKeyValueIterator input) throws IOException {
    while (input.next()) {
      DataInputBuffer key = input.getKey();
      DataInputBuffer value = input.getValue();
      int keyLength = key.getLength() - key.getPosition();
      int valueLength = value.getLength() - value.getPosition();
      putHeader(keyLength, valueLength);
      put(key.getData(), key.getPosition(), keyLength);
      put(value.getData(), value.getPosition(), valueLength);
      records++;
    }
  }

  /** Ends the segment. The next record starts another. */
  FileSegment endSegment() throws IOException {
    putHeader(IFile.EOF_MARKER, IFile.EOF_MARKER);
    flush();
    out.close();
    FileSegment segment = new FileSegment(files, path, offset, file.getPos(), rawLength);
    reporter.incrCounter(TaskCounter.SPILLED_RECORDS, records);
    out = null;
    offset = segment.end;
    rawLength = 0;
    records = 0;
    return segment;
  }

  @Override
  public void close() throws IOException {
    file.close();
  }

  private void putHeader(int keyLength, int valueLength) throws IOException {
    if (buffer.length - buffered < MAX_HEADER_BYTES) {
      flush();
    }
    putVInt(keyLength);
    putVInt(valueLength);
  }

  /** Encodes a length or the end marker as WritableUtils.writeVInt does. */
  private void putVInt(int n) {
    if (n <= Byte.MAX_VALUE) {
      buffer[buffered++] = (byte) n;
      return;
    }
    int bytes = Integer.BYTES - Integer.numberOfLeadingZeros(n) / Byte.SIZE;
    buffer[buffered++] = (byte) (-112 - bytes);
    while (bytes-- > 0) {
      buffer[buffered++] = (byte) (n >>> bytes * Byte.SIZE);
    }
  }

  private void put(byte[] data, int start, int length) throws IOException {
    while (length > 0) {
      if (buffered == buffer.length) {
        flush();
      }
      int count = Math.min(length, buffer.length - buffered);
      System.arraycopy(data, start, buffer, buffered, count);
      buffered += count;
      start += count;
      length -= count;
    }
  }

  private void flush() throws IOException {
    if (out == null) {
      out = files.encode(file);
    }
    out.write(buffer, 0, buffered);
    rawLength += buffered;
    buffered = 0;
    reporter.progress();
  }
}
