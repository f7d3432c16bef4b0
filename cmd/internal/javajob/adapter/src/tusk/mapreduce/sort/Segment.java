package tusk.mapreduce.sort;

import java.io.IOException;
import java.io.InputStream;

/** Segment is a sorted run of records, as a map stores it. Errors name a segment by its toString. */
public interface Segment {
  /** Returns the number of stored bytes, with the checksum. */
  long length();

  /** Returns a stream that starts with the stored bytes. The stream needs no buffer. */
  InputStream open() throws IOException;
}
