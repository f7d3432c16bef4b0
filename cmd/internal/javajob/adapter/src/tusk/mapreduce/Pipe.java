package tusk.mapreduce;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;

/** The JVM's end of its connection to a Go process. The Go package "pipe" describes the format. */
final class Pipe {
  /** The version of the messages. It must equal pipe.Version in Go. */
  static final int VERSION = 1;

  private final DataInputStream in;
  private final DataOutputStream out;
  /** Held from a request until its reply, during which other threads may still send. */
  private final Object calling = new Object();

  Pipe(InputStream in, OutputStream out) {
    this.in = new DataInputStream(new BufferedInputStream(in));
    this.out = new DataOutputStream(new BufferedOutputStream(out));
  }

  /** Opens the pipes that the parent process has left on file descriptors 3 and 4. */
  static Pipe inherited() throws IOException {
    return new Pipe(new FileInputStream("/dev/fd/3"), new FileOutputStream("/dev/fd/4"));
  }

  static String[] row(Object... fields) {
    String[] row = new String[fields.length];
    for (int i = 0; i < row.length; i++) {
      row[i] = fields[i] == null ? "" : fields[i].toString();
    }
    return row;
  }

  /** Sends a message that has no reply. */
  synchronized void send(List<String[]> rows) throws IOException {
    out.writeInt(rows.size());
    for (String[] row : rows) {
      out.writeInt(row.length);
      for (String field : row) {
        byte[] bytes = field.getBytes(StandardCharsets.UTF_8);
        out.writeInt(bytes.length);
        out.write(bytes);
      }
    }
    out.flush();
  }

  /** Sends a request of one row, and returns the rows of the reply. */
  List<String[]> call(Object... fields) throws IOException {
    return callWithRows(Collections.singletonList(row(fields)));
  }

  /** Sends a request, and returns the rows of the reply. A reply starts with a row that holds its error, if any. */
  List<String[]> callWithRows(List<String[]> rows) throws IOException {
    List<String[]> reply;
    synchronized (calling) {
      send(rows);
      reply = receive();
    }
    if (reply.get(0).length > 0) {
      throw new IOException(reply.get(0)[0]);
    }
    return reply.subList(1, reply.size());
  }

  private List<String[]> receive() throws IOException {
    try {
      List<String[]> rows = new ArrayList<>();
      for (int left = in.readInt(); left > 0; left--) {
        String[] row = new String[in.readInt()];
        for (int i = 0; i < row.length; i++) {
          byte[] bytes = new byte[in.readInt()];
          in.readFully(bytes);
          row[i] = new String(bytes, StandardCharsets.UTF_8);
        }
        rows.add(row);
      }
      return rows;
    } catch (EOFException e) {
      throw new IOException("the tusk process that connects this JVM to the cluster has ended", e);
    }
  }
}
