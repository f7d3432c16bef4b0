package tusk.mapreduce.sort;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import org.apache.hadoop.fs.FSDataInputStream;
import org.apache.hadoop.fs.FSDataOutputStream;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.LocalDirAllocator;
import org.apache.hadoop.fs.LocalFileSystem;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.compress.CompressionCodec;
import org.apache.hadoop.io.compress.DefaultCodec;
import org.apache.hadoop.mapred.IFileInputStream;
import org.apache.hadoop.mapred.IFileOutputStream;
import org.apache.hadoop.mapred.JobConf;
import org.apache.hadoop.mapreduce.MRConfig;
import org.apache.hadoop.mapreduce.TaskAttemptID;
import org.apache.hadoop.util.ReflectionUtils;

/**
 * SegmentFiles opens an attempt's local files, and adds the checksum and the compression of a segment to a stream. The
 * I/O goes through Hadoop's local file system, which feeds the counters FILE_BYTES_READ and FILE_BYTES_WRITTEN.
 */
final class SegmentFiles {
  static final int BUFFER_BYTES = 64 << 10;

  /** Hadoop's streams need no buffer of their own, since segments are read and written in blocks. */
  private static final int STREAM_BUFFER_BYTES = 512;

  private final JobConf job;
  private final TaskAttemptID attempt;
  private final LocalFileSystem local;
  private final CompressionCodec codec;
  private int temporaryFiles;

  SegmentFiles(JobConf job, TaskAttemptID attempt) throws IOException {
    this.job = job;
    this.attempt = attempt;
    local = FileSystem.getLocal(job);
    codec = job.getCompressMapOutput()
        ? ReflectionUtils.newInstance(job.getMapOutputCompressorClass(DefaultCodec.class), job)
        : null;
  }

  /** Returns a new name in one of the attempt's local directories. */
  Path temporary() throws IOException {
    String name = attempt + ".merge" + temporaryFiles++;
    return new LocalDirAllocator(MRConfig.LOCAL_DIR).getLocalPathForWrite(name, job);
  }

  /** Without Hadoop's native library, FileSystem.create starts a chmod process. FileSystem.append does not. */
  FSDataOutputStream create(Path file) throws IOException {
    Files.write(local.pathToFile(file).toPath(), new byte[0]);
    return local.getRaw().append(file, STREAM_BUFFER_BYTES);
  }

  InputStream open(Path file, long offset) throws IOException {
    FSDataInputStream in = local.getRaw().open(file, STREAM_BUFFER_BYTES);
    in.seek(offset);
    return in;
  }

  void rename(Path from, Path to) throws IOException {
    Files.move(local.pathToFile(from).toPath(), local.pathToFile(to).toPath());
  }

  void delete(Path file) throws IOException {
    Files.delete(local.pathToFile(file).toPath());
  }

  /** Returns a stream for the raw bytes of a segment. Closing the stream ends the segment, and leaves file open. */
  OutputStream encode(OutputStream file) throws IOException {
    OutputStream checksummed = new IFileOutputStream(file) {
      @Override
      public void close() throws IOException {
        finish();
      }
    };
    return codec == null ? checksummed : codec.createOutputStream(checksummed);
  }

  /** Returns a stream of a segment's raw bytes. Closing the stream verifies the checksum, if no read has done so. */
  InputStream decode(IFileInputStream stored) throws IOException {
    return codec == null ? stored : codec.createInputStream(stored);
  }
}
