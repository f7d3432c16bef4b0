package tusk.mapreduce;

import java.io.BufferedInputStream;
import java.io.DataInputStream;
import java.io.FileInputStream;
import java.io.IOException;
import java.io.InputStream;
import tusk.mapreduce.sort.Segment;

/**
 * The IFile segment that one map wrote for this reducer, in the file into which the Go task process has fetched it. The
 * segment is cut into the values of a run of Tusk's own format, which the Go package "jvmtask" describes. The run's
 * checksums have been verified.
 */
final class FetchedSegment implements Segment {
  private static final int FRAME_HEADER_SIZE = 8;
  /** The buffer is for the headers. Larger reads pass it by. */
  private static final int BUFFER_SIZE = 64;

  private final String path;
  private final long offset;
  private final long length;

  /** The run starts at an offset in the file at path. */
  FetchedSegment(String path, long offset) throws IOException {
    this.path = path;
    this.offset = offset;
    try (Values values = new Values()) {
      length = values.next();
    }
  }

  @Override
  public long length() {
    return length;
  }

  @Override
  public InputStream open() throws IOException {
    return new Values();
  }

  @Override
  public String toString() {
    return "the map output at byte " + offset + " of " + path;
  }

  /** Joins the values of the run. The caller must read no more than the segment's length. */
  private final class Values extends InputStream {
    private final DataInputStream in;
    /** The unread bytes of the current value. */
    private int left;

    Values() throws IOException {
      FileInputStream file = new FileInputStream(path);
      file.getChannel().position(offset);
      in = new DataInputStream(new BufferedInputStream(file, BUFFER_SIZE));
    }

    /** Moves to the next value, and returns its key, which is the length of the whole segment. */
    long next() throws IOException {
      in.readFully(new byte[FRAME_HEADER_SIZE]);
      readUvarint(); // the size of the key, which is always 8
      left = readUvarint();
      return in.readLong();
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
    public int read(byte[] buffer, int start, int most) throws IOException {
      if (left == 0) {
        next();
      }
      int n = Math.min(most, left);
      in.readFully(buffer, start, n);
      left -= n;
      return n;
    }

    @Override
    public int read() throws IOException {
      byte[] one = new byte[1];
      read(one, 0, 1);
      return one[0] & 0xff;
    }

    @Override
    public void close() throws IOException {
      in.close();
    }
  }
}
