package tusk.mapreduce;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import org.apache.hadoop.fs.FSInputStream;

/**
 * Reads the IFile segment that one map wrote for this reducer, from the file into which the Go task process has fetched
 * it. The segment is cut into the values of a run of Tusk's own format, which the Go package "jvmtask" describes. The
 * run's checksums have been verified.
 */
final class SegmentStream extends FSInputStream {
  private static final int BUFFER_SIZE = 64 << 10;
  private static final int FRAME_HEADER_SIZE = 8;

  private final DataInputStream in;
  private long length;
  private long position;
  /** The unread bytes of the current value. */
  private int left;

  /** Opens the run that a row locates by its file and offset. */
  SegmentStream(String[] row) throws IOException {
    FileInputStream file = new FileInputStream(row[0]);
    file.getChannel().position(Long.parseLong(row[1]));
    in = new DataInputStream(new BufferedInputStream(file, BUFFER_SIZE));
    nextValue();
  }

  /** Returns the segment's size in bytes. */
  long length() {
    return length;
  }

  private void nextValue() throws IOException {
    in.readFully(new byte[FRAME_HEADER_SIZE]);
    readUvarint(); // the size of the key, which is always 8
    left = readUvarint();
    length = in.readLong();
  }

  private int readUvarint() throws IOException {
    int value = 0;
    for (int shift = 0; ; shift += 7) {
      int b = in.readUnsignedByte();
      value |= (b & 0x7f) << shift;
      if (b < 0x80) {
        return value;
      }
    }
  }

  @Override
  public int read(byte[] buffer, int offset, int most) throws IOException {
    if (position == length) {
      return -1;
    }
    if (left == 0) {
      nextValue();
    }
    int n = Math.min(most, left);
    in.readFully(buffer, offset, n);
    left -= n;
    position += n;
    return n;
  }

  @Override
  public int read() throws IOException {
    byte[] one = new byte[1];
    return read(one, 0, 1) < 0 ? -1 : one[0] & 0xff;
  }

  @Override
  public long getPos() {
    return position;
  }

  @Override
  public void seek(long to) throws IOException {
    if (to != position) {
      throw new IOException("a segment of map output can only be read in order");
    }
  }

  @Override
  public boolean seekToNewSource(long to) {
    return false;
  }

  @Override
  public void close() throws IOException {
    in.close();
  }
}
