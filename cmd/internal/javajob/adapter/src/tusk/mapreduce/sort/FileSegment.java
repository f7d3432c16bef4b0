package tusk.mapreduce.sort;

import java.io.IOException;
import java.io.InputStream;
import org.apache.hadoop.fs.Path;

/** FileSegment is a segment that this attempt wrote to a local file. */
final class FileSegment implements Segment {
  final Path file;
  final long offset;
  final long end;
  /** The length before compression, and without the checksum. */
  final long rawLength;

  private final SegmentFiles files;

  FileSegment(SegmentFiles files, Path file, long offset, long end, long rawLength) {
    this.files = files;
    this.file = file;
    this.offset = offset;
    this.end = end;
    this.rawLength = rawLength;
  }

  @Override
  public long length() {
    return end - offset;
  }

  @Override
  public InputStream open() throws IOException {
    return files.open(file, offset);
  }

  @Override
  public String toString() {
    return "the segment at byte " + offset + " of " + file;
  }
}
